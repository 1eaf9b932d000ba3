package sidecar

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strconv"

	"github.com/prometheus/exporter-toolkit/web"

	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/cmd/agent/internal/extproc"
	"github.com/flyball/flyball/cmd/agent/internal/rls"
	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/cli/webserver"
)

type rlsFlags struct {
	address string
	tls     web.TLSConfig
	source  envoyconfig.Source
	options rls.Options
}

func addRLSFlags(app *cli.App) *rlsFlags {
	r := new(rlsFlags)
	app.Flag("rls.listen-address", "Address for Envoy's rate limit service and ext_proc, over gRPC. Without it there is none.").PlaceHolder("ADDRESS").StringVar(&r.address)
	app.Flag("rls.cert-file", "Certificate to serve. Turns on TLS.").PlaceHolder("FILE").StringVar(&r.tls.TLSCertPath)
	app.Flag("rls.key-file", "Key of that certificate.").PlaceHolder("FILE").StringVar(&r.tls.TLSKeyPath)
	app.Flag("rls.client-ca-file", "Authority whose certificate every client must then present.").PlaceHolder("FILE").StringVar(&r.tls.ClientCAs)
	app.Flag("rls.shadow", "Count as usual, but always answer OK overall.").BoolVar(&r.options.Shadow)
	app.Flag("envoy.config", "File or folder of envoyproxy/ratelimit's YAML, read again when it changes.").PlaceHolder("PATH").StringVar(&r.source.Path)
	app.Flag("envoy.merge-domains", "Let several of those files have the same domain.").BoolVar(&r.source.Merge)
	app.Flag("envoy.calendar-month", "Count their unit month by UTC's calendar, in place of 30 days.").BoolVar(&r.options.CalendarMonth)
	app.Flag("envoy.max-keys", "Most values remembered for each limit in those files.").
		Default(strconv.Itoa(caps.DefaultKeys)).IntVar(&r.options.MaxKeys)
	return r
}

func (r *rlsFlags) validate() error {
	switch secure := r.tls.TLSCertPath != ""; {
	case secure != (r.tls.TLSKeyPath != ""):
		return cli.Usagef("--rls.cert-file and --rls.key-file go together")
	case r.tls.ClientCAs != "" && !secure:
		return cli.Usagef("--rls.client-ca-file needs --rls.cert-file and --rls.key-file")
	case secure && r.address == "":
		return cli.Usagef("--rls.cert-file needs --rls.listen-address")
	case r.options.MaxKeys < 1 || r.options.MaxKeys > caps.Keys:
		return cli.Usagef("--envoy.max-keys must be from 1 to %d", caps.Keys)
	}
	return nil
}

// listenRLS returns no listeners unless the service has an address.
func (p *process) listenRLS(server *webserver.Server) ([]listener, error) {
	r := p.rls
	if r.address == "" && r.source.Path == "" {
		return nil, nil
	}
	r.options.Redis, r.options.Registerer, r.options.Log = p.redis.URL != "", server.Registry, p.log
	service := rls.New(p.agent, r.options)
	service.Mount(server.Mux)
	if r.source.Path != "" {
		files, err := service.Follow(&r.source)
		if err != nil {
			return nil, err
		}
		p.followed = append(p.followed, files)
	}
	if r.address == "" {
		return nil, nil
	}
	secure, err := serverTLS(&r.tls)
	if err != nil {
		return nil, fmt.Errorf("TLS for --rls.listen-address: %w", err)
	}
	port, err := net.Listen("tcp", r.address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --rls.listen-address", err)
	}
	p.log.Info("Rate limit service is ready", "address", port.Addr().String())
	processor := extproc.New(p.gateways, p.keeper)
	return []listener{func(ctx context.Context) error { return service.Serve(ctx, port, secure, processor.Register) }}, nil
}

// serverTLS is nil without a certificate. The files are read at each handshake, so a renewed
// certificate needs no restart.
func serverTLS(files *web.TLSConfig) (*tls.Config, error) {
	if files.TLSCertPath == "" {
		return nil, nil
	}
	if files.ClientCAs != "" {
		files.ClientAuth = "RequireAndVerifyClientCert"
	}
	return web.ConfigToTLSConfig(files)
}
