package sidecar

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"

	"github.com/alecthomas/units"
	"github.com/prometheus/common/config"
	"github.com/prometheus/exporter-toolkit/web"

	"github.com/flyball/flyball/cmd/agent/internal/proxy"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
)

type proxyFlags struct {
	address, upstream, routesFile string
	trusted                       []string
	tls                           web.TLSConfig
	upstreamTLS                   config.TLSConfig
	maxBody                       units.Base2Bytes
	config                        proxy.Config
}

func addProxyFlags(app *cli.App) *proxyFlags {
	p := new(proxyFlags)
	text := func(name, placeholder, help string, into *string) {
		app.Flag("proxy."+name, help).PlaceHolder(placeholder).StringVar(into)
	}
	text("listen-address", "ADDRESS", "Address for the reverse proxy. Without it there is none.", &p.address)
	text("upstream", "URL", "The service: http://, https:// or h2c://.", &p.upstream)
	cli.List(app.Flag("proxy.policy", "Policies for requests that match no route. All must admit.").PlaceHolder("NAME"), &p.config.Policies)
	text("routes-file", "FILE", "File that picks policies by host, path and method. It is read again when it changes.", &p.routesFile)
	cli.List(app.Flag("proxy.trusted-proxies", "Peers whose X-Forwarded-* headers are passed on.").PlaceHolder("CIDR"), &p.trusted)
	app.Flag("proxy.timeout", "Longest wait for the upstream to start answering, and for a stalled upload or download.").
		Default("60s").DurationVar(&p.config.Timeout)
	app.Flag("proxy.drain-timeout", "How long requests in progress get to finish after SIGTERM.").
		Default("20s").DurationVar(&p.config.DrainTimeout)
	app.Flag("proxy.max-body-size", "Largest request body; 0 for no limit.").Default("100MB").BytesVar(&p.maxBody)
	text("cert-file", "FILE", "Certificate to serve. Turns on TLS.", &p.tls.TLSCertPath)
	text("key-file", "FILE", "Key of that certificate.", &p.tls.TLSKeyPath)
	text("upstream-ca-file", "FILE", "CA certificate for an https upstream, in place of the system's.", &p.upstreamTLS.CAFile)
	return p
}

// validate finds mistakes in the flags themselves, and completes p.config from them.
func (p *proxyFlags) validate() error {
	switch limited := len(p.config.Policies) > 0 || p.routesFile != ""; {
	case p.address == "" && p.upstream == "" && !limited:
		return nil
	case p.address == "" || p.upstream == "" || !limited:
		return cli.Usagef("the proxy needs --proxy.listen-address, --proxy.upstream, and --proxy.policy or --proxy.routes-file")
	case (p.tls.TLSCertPath == "") != (p.tls.TLSKeyPath == ""):
		return cli.Usagef("--proxy.cert-file and --proxy.key-file go together")
	case p.config.Timeout <= 0 || p.config.DrainTimeout < 0 || p.maxBody < 0:
		return cli.Usagef("--proxy.timeout must be positive, and --proxy.drain-timeout and --proxy.max-body-size cannot be negative")
	}
	u, err := url.Parse(p.upstream)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "h2c" {
		return cli.Usagef("--proxy.upstream must be an http, https or h2c URL with no user name, such as http://127.0.0.1:8080")
	}
	p.config.Upstream, p.config.MaxBodyBytes = u, int64(p.maxBody)
	for _, text := range p.trusted {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return cli.Usagef("--proxy.trusted-proxies: %s is not a range such as 10.0.0.0/8 or 10.1.2.3/32", strictyaml.Quote(text))
		}
		p.config.TrustedProxies = append(p.config.TrustedProxies, prefix)
	}
	return nil
}

func (p *process) listenProxy() (_ listener, err error) {
	c := p.proxy.config
	c.Log = p.log
	if err := p.checkPolicyNames(c.Policies); err != nil {
		return nil, err
	}
	c.UpstreamTLS, err = config.NewTLSConfig(&p.proxy.upstreamTLS)
	if err != nil {
		return nil, fmt.Errorf("--proxy.upstream-ca-file: %w", err)
	}
	secure, err := serverTLS(&p.proxy.tls)
	if err != nil {
		return nil, fmt.Errorf("--proxy.cert-file: %w", err)
	}
	server := proxy.New(p.agent, c)
	if p.proxy.routesFile != "" {
		if err := p.followRoutes(p.proxy.routesFile, server.SetRoutes); err != nil {
			return nil, err
		}
	}
	port, err := net.Listen("tcp", p.proxy.address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --proxy.listen-address", err)
	}
	p.log.Info("Proxy is ready", "address", port.Addr().String(), "upstream", c.Upstream.String())
	return func(ctx context.Context) error {
		go reviewPolicies(ctx, server, p.log)
		return server.Serve(ctx, port, secure)
	}, nil
}
