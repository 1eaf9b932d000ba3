package proxy

import (
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 5 * time.Second
	// idleConnections is enough that a burst does not close and reopen connections, and run out of ports.
	idleConnections = 1024
	// upstreamIdle is under a second, the least after which a server can be told to close an idle
	// connection. A request sent as it does would fail, and a POST cannot safely be sent again.
	upstreamIdle = 750 * time.Millisecond
	bufferBytes  = 32 << 10
	// maxResponseHeaderBytes bounds what a broken service can make the proxy hold.
	maxResponseHeaderBytes = 1 << 20
)

// upstream is how requests reach the service.
type upstream struct {
	config Config
	target *url.URL
	// timed waits Config.Timeout for a response to start, and patient for ever.
	timed, patient transports
	inline         inlineTransport // takes the place of timed.usual where it can
	buffers        bufferPool
	noise          *log.Logger  // for what any client can cause, such as a failed handshake
	loggedAt       atomic.Int64 // the Unix time of the last failure logged
}

// transports has one that chooses its protocol, and one that speaks only HTTP/2, even without TLS.
type transports struct{ usual, http2 *http.Transport }

func newUpstream(c Config) *upstream {
	u := &upstream{config: c, target: new(*c.Upstream), noise: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug)}
	if u.target.Scheme == "h2c" {
		u.target.Scheme = "http"
	}
	u.inline = inlineTransport{newLinkPool(u.target), c.Timeout}
	u.timed = newTransports(c)
	c.Timeout = 0
	u.patient = newTransports(c)
	return u
}

func newTransport(c Config) *http.Transport {
	return &http.Transport{
		DialContext:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig: c.UpstreamTLS.Clone(), TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: upstreamIdle,
		ResponseHeaderTimeout: c.Timeout, ExpectContinueTimeout: time.Second,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
		DisableCompression:     true, // encodings are between the client and the service
	}
}

func newTransports(c Config) transports {
	t := transports{usual: newTransport(c), http2: newTransport(c)}
	t.http2.Protocols = new(http.Protocols)
	t.http2.Protocols.SetHTTP2(true)
	t.http2.Protocols.SetUnencryptedHTTP2(true)
	return t
}

func (u *upstream) transport(out *http.Request, stream bool) http.RoundTripper {
	t := u.timed
	if stream {
		t = u.patient
	}
	if isGRPC(out) || u.config.Upstream.Scheme == "h2c" && out.Header.Get("Upgrade") == "" {
		return t.http2
	}
	if canPeek && !stream && u.config.Upstream.Scheme == "http" && suitsInline(out) {
		return &u.inline
	}
	return t.usual
}

func (u *upstream) closeIdle() {
	u.inline.pool.closeIdle(0)
	for _, t := range []*http.Transport{u.timed.usual, u.timed.http2, u.patient.usual, u.patient.http2} {
		t.CloseIdleConnections()
	}
}

// rewrite addresses a request to the service. Only a trusted peer's X-Forwarded-* headers are kept.
func (u *upstream) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL, r.Out.Host = upstreamURL(u.target, r.In.URL), r.In.Host
	if len(r.In.Trailer) > 0 {
		// The values come after the body, into the client's map and not the copy's. With no encoding
		// stated, the transport could read the body on one goroutine and the map on another.
		r.Out.Trailer, r.Out.TransferEncoding = r.In.Trailer, []string{"chunked"}
	}
	in, out := r.In.Header, r.Out.Header
	if strings.Contains(strings.ToLower(out.Get("Upgrade")), "h2") {
		// A tunnel that spoke HTTP/2 would carry any number of requests past the limits.
		out.Del("Upgrade")
		out.Del("Connection")
	}
	if !u.trusts(r.In.RemoteAddr) {
		for name := range out {
			if strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip" {
				delete(out, name)
			}
		}
		r.SetXForwarded()
		return
	}
	if chain := in["X-Forwarded-For"]; len(chain) > 0 {
		out["X-Forwarded-For"] = chain
	}
	r.SetXForwarded()
	for _, name := range [...]string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := in[name]; len(values) > 0 {
			out[name] = values
		}
	}
}

func (u *upstream) trusts(remoteAddr string) bool {
	if len(u.config.TrustedProxies) == 0 {
		return false
	}
	peer, _ := netip.ParseAddrPort(remoteAddr) // an invalid address is in no range
	addr := peer.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(u.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// logFailure writes at most a line a second, however many requests fail.
func (u *upstream) logFailure(err error) {
	if now := time.Now().Unix(); u.loggedAt.Swap(now) != now {
		u.config.Log.Warn("Request to the upstream failed", "err", err)
	}
}

// bufferPool saves httputil.ReverseProxy from allocating a buffer for each response.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[bufferBytes]byte); ok {
		return b[:]
	}
	return make([]byte, bufferBytes)
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferBytes]byte)(b)) }
