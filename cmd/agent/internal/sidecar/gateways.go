package sidecar

import (
	"context"
	"fmt"
	"net"

	"github.com/flyball/flyball/cmd/agent/internal/spoe"
)

// listenGateways binds the UDP port for the ends of requests, and HAProxy's port if there is to be one.
func (p *process) listenGateways(webAddress string) (listeners []listener, err error) {
	if p.spoeAddress != "" {
		port, err := net.Listen("tcp", p.spoeAddress)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another --spoe.listen-address", err)
		}
		p.log.Info("SPOE is ready", "address", port.Addr().String())
		listeners = append(listeners, func(ctx context.Context) error { return spoe.Serve(ctx, port, p.gateways, p.log) })
	}
	// Nobody asked for this port, and most agents never need it, so its being taken stops nothing.
	port, err := net.ListenPacket("udp", webAddress)
	if err != nil {
		p.log.Warn("Gateways cannot report the ends of requests; to let them, choose another --web.listen-address", "err", err)
		return listeners, nil
	}
	return append(listeners, func(ctx context.Context) error { return p.keeper.ServeDatagrams(ctx, port.(*net.UDPConn)) }), nil
}
