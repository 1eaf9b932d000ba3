package loadgen

import (
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Server is one copy of a service on a free loopback port.
type Server struct {
	// Addr is its host:port.
	Addr   string
	server *http.Server
}

// Serve answers /metrics from metrics, and every other path with handler.
func Serve(handler http.Handler, metrics prometheus.Gatherer) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("/", handler)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: requestTimeout}
	go func() { _ = server.Serve(listener) }() // ends with Close
	return &Server{Addr: listener.Addr().String(), server: server}, nil
}

// Close drops the server's connections.
func (s *Server) Close() { _ = s.server.Close() }
