package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/policy"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
)

// Config has the values of the --proxy.* flags, which docs/sidecar.md describes.
type Config struct {
	Upstream    *url.URL
	UpstreamTLS *tls.Config
	Routes      []routes.Route
	// Policies apply to the requests that match no route.
	Policies       []string
	TrustedProxies []netip.Prefix

	Timeout, DrainTimeout time.Duration
	MaxBodyBytes          int64
	Log                   *slog.Logger
}

// Proxy is an http.Handler that limits requests and forwards those admitted.
type Proxy struct {
	config   Config
	upstream *upstream
	agent    *agent.Agent
	routing  atomic.Pointer[routing]
	active   atomic.Int64 // requests in progress, WebSockets included
	// unlimited is the route of health checks, which has no policies.
	unlimited route
}

// routing is one version of the routes file, ready for use.
type routing struct {
	table  routes.Table
	routes []*route // the last is for requests that match nothing in table
}

type route struct {
	set      routes.Set
	limiters []*agent.Limiter
	stream   bool
	// Both limit and forward a request. Each writes a refusal as its protocol expects.
	http, grpc http.Handler
}

// New returns a Proxy whose policies come from a.
func New(a *agent.Agent, c Config) *Proxy {
	p := &Proxy{config: c, upstream: newUpstream(c), agent: a}
	p.SetRoutes(c.Routes)
	return p
}

// SetRoutes replaces the routes. Requests in progress keep theirs.
func (p *Proxy) SetRoutes(list []routes.Route) {
	next := &routing{table: routes.NewTable(list)}
	for _, r := range append(slices.Clip(list), routes.Route{Policies: p.config.Policies}) {
		next.routes = append(next.routes, p.newRoute(routes.Set{&r}))
	}
	p.routing.Store(next)
}

func (p *Proxy) newRoute(set routes.Set) *route {
	r := &route{set: set, stream: set.Stream()}
	for _, name := range set.Policies() {
		r.limiters = append(r.limiters, p.agent.Limiter(name))
	}
	forward := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { p.upstream.forward(w, req, r) })
	r.http, r.grpc = forward, forward
	if len(r.limiters) > 0 {
		options := httplimit.Options{Limiters: r.limiters}
		if set.Weighs() {
			options.Adjust = r.weigh
		}
		r.http = options.Handler(forward)
		options.Fallback = http.HandlerFunc(refuseGRPC)
		r.grpc = options.Handler(forward)
	}
	return r
}

// weigh gives a request the route's priority and, unless it has one of its own, the route's cost.
func (r *route) weigh(_ *http.Request, c agent.Claim) agent.Request {
	cost, priority := r.set.Weigh(c.Limiter.Name(), 0, c.Request.Priority)
	if p := c.Limiter.Policy(); p != nil && p.Cost.Kind == policy.LLMTokens {
		cost = 0 // it would take the place of the estimate from the prompt
	}
	c.Request.Cost, c.Request.Priority = cmp.Or(c.Request.Cost, cost), priority
	return c.Request
}

// Limiters lists those that any route uses.
func (p *Proxy) Limiters() (all []*agent.Limiter) {
	listed := map[*agent.Limiter]bool{}
	for _, r := range p.routing.Load().routes {
		for _, l := range r.limiters {
			if !listed[l] {
				listed[l] = true
				all = append(all, l)
			}
		}
	}
	return all
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.active.Add(1)
	defer p.active.Add(-1)
	limitUnreadBody(w, r, time.Now().Add(p.config.Timeout))
	switch route, ok := p.route(r); {
	case r.Method == http.MethodConnect:
		http.Error(w, "CONNECT is not supported", http.StatusMethodNotAllowed)
	case !ok || !strings.HasPrefix(r.URL.Path, "/") && r.URL.Path != "" || r.URL.Opaque != "":
		http.Error(w, "the path must start with / and have no .. segment", http.StatusBadRequest)
	case strings.ContainsAny(r.RequestURI, "# "): // many servers cut there, and would read another path or key
		http.Error(w, "a # or space in the path or query must be percent-encoded", http.StatusBadRequest)
	case p.config.MaxBodyBytes > 0 && r.ContentLength > p.config.MaxBodyBytes:
		http.Error(w, "request body too large", http.StatusRequestEntityTooLarge)
	case isGRPC(r) && routes.IsHealthCheck(r.Method, r.RequestURI, r.Header):
		p.upstream.forward(w, r, &p.unlimited)
	case isGRPC(r):
		route.grpc.ServeHTTP(w, r)
	default:
		route.http.ServeHTTP(w, r)
	}
}

// route joins several routes when servers could read r's path in several ways.
func (p *Proxy) route(r *http.Request) (*route, bool) {
	current := p.routing.Load()
	indexes, ok := current.table.Match(r, make([]int, 0, 8))
	if len(indexes) == 1 {
		return current.routes[indexes[0]], ok
	}
	var set routes.Set
	for _, i := range indexes {
		set = append(set, current.routes[i].set...)
	}
	return p.newRoute(set), ok
}

// Serve answers HTTP/1 and HTTP/2 on port, over TLS if secure is not nil. When ctx ends it stops
// accepting, and gives requests and streams in progress the drain timeout to finish.
func (p *Proxy) Serve(ctx context.Context, port net.Listener, secure *tls.Config) error {
	base, cutStreams := context.WithCancel(context.WithoutCancel(ctx))
	defer cutStreams()
	defer p.upstream.closeIdle()
	server := &http.Server{
		Handler: p, TLSConfig: secure, Protocols: new(http.Protocols), ErrorLog: p.upstream.noise,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return base },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() {
		if secure != nil {
			failed <- server.ServeTLS(port, "", "")
		} else {
			failed <- server.Serve(port)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	p.config.Log.Info("Proxy is draining", "requests", p.active.Load(), "timeout", p.config.DrainTimeout)
	drain, cancel := context.WithTimeout(base, p.config.DrainTimeout)
	defer cancel()
	_ = server.Shutdown(drain)
	// Shutdown does not wait for WebSockets.
	for p.active.Load() > 0 && drain.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
	if n := p.active.Load(); n > 0 {
		p.config.Log.Warn("Proxy closed requests that outlasted the drain timeout", "requests", n)
	}
	_ = server.Close()
	return nil
}
