package httplimit

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/caller"
)

// Transport is an http.RoundTripper that keeps a client under the rate limits of the servers it
// calls. It holds requests back as their refusals and headers require, and retries a refused
// request when that is safe. A request that cannot be sent in time fails with an error that
// wraps an *agent.Refusal; one that the server refused to the end returns that response.
//
// The zero Transport is ready to use. It is safe for concurrent use, and its fields must not
// change after the first request. The package comment has its rules.
type Transport struct {
	// Base sends the requests. The default is http.DefaultTransport.
	Base http.RoundTripper
	// Rate, if positive, is the most requests a second to send to each host, after a first Burst (default 1).
	Rate, Burst float64
	// Limiter, if set, must admit each attempt too. The request's Key is its key.
	Limiter *agent.Limiter
	// Key names the allowance that a request draws on. The default is its host and port.
	// Names appear in errors, so leave secrets out.
	Key func(*http.Request) string
	// MaxWait is how long after it was made a request may still be sent or retried.
	// The default is a minute; a negative value never waits.
	MaxWait time.Duration
	// MaxRetries is the most retries of one request. The default is 3; a negative value means none.
	MaxRetries int

	once   sync.Once
	caller *caller.Caller
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.once.Do(func() {
		t.caller = caller.New(caller.Config{Rate: t.Rate, Burst: t.Burst, Limiter: t.Limiter, MaxWait: t.MaxWait, MaxRetries: t.MaxRetries})
	})
	x := exchange{base: t.base(), req: req}
	attempt, err := t.caller.Do(req.Context(), t.key(req), x.send)
	switch {
	case err != nil && x.resp != nil:
		_ = x.resp.Body.Close()
		return nil, err
	case err != nil:
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	case attempt.Permit != nil:
		holdUntilRead(attempt.Permit, x.resp)
	}
	return x.resp, x.err
}

// CloseIdleConnections passes http.Client's call on to Base.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base()}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper { return cmp.Or(t.Base, http.DefaultTransport) }

func (t *Transport) key(req *http.Request) string {
	if t.Key != nil {
		return t.Key(req)
	}
	host := strings.ToLower(req.URL.Host)
	if req.URL.Scheme == "https" {
		return strings.TrimSuffix(host, ":443")
	}
	return strings.TrimSuffix(host, ":80")
}

// exchange is one request, and the result of its latest attempt.
type exchange struct {
	base http.RoundTripper
	req  *http.Request
	resp *http.Response
	err  error
}

func (x *exchange) send() caller.Outcome {
	req := x.req
	if x.resp != nil {
		req = req.Clone(req.Context())
		if req.GetBody != nil {
			var err error
			req.Body, err = req.GetBody()
			if err != nil {
				return caller.Outcome{Failed: true} // the refusal stands
			}
		}
		_ = x.resp.Body.Close()
	}
	// An error is never retried: the server may have acted on the request.
	x.resp, x.err = x.base.RoundTrip(req) //nolint:bodyclose // closed by the next attempt, or by the caller
	if x.err != nil {
		x.resp = nil
		return caller.Outcome{Failed: true}
	}
	if x.resp.Body == nil {
		x.resp.Body = http.NoBody // as http.Client allows of a RoundTripper
	}
	return judge(req, x.resp, time.Now())
}

// holdUntilRead ends the permit with the response's body.
func holdUntilRead(permit *agent.Permit, resp *http.Response) {
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		permit.Done() // an upgraded body must stay writable, so it is not wrapped
		return
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		permit.Stream()
	}
	resp.Body = heldBody{resp.Body, sync.OnceFunc(permit.Done)}
}

type heldBody struct {
	io.ReadCloser
	done func()
}

func (b heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (b heldBody) Close() error {
	b.done()
	return b.ReadCloser.Close()
}
