package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/handle"
)

const (
	// streamAfter is how long the upstream may take over a response's body before it counts as a stream.
	streamAfter = time.Second
	// stallCheck is how often an upload is looked at.
	stallCheck = time.Second
	// defaultTarget stands in for the p99 target of a route that has none.
	defaultTarget = 100 * time.Millisecond
)

// exchange is one admitted request on its way through the upstream. Its job is to keep the
// latency signal true. The middleware leaves out the client's time, and this adds what only a
// proxy must know:
//
//   - A client that leaves does not cancel the upstream's request. Most servers would work on
//     regardless, so the request keeps its place in flight and its latency is recorded.
//     Under first_token it does cancel it, as a model server stops when its client leaves.
//   - A stream gives up its place, is not timed, and ends when its client leaves.
//   - A failure that comes quickly is not timed: it would pass for spare capacity.
type exchange struct {
	upstream *upstream
	route    *route
	w        http.ResponseWriter
	request  *http.Request // the client's
	client   context.Context
	start    time.Time
	upload   *upload // nil without a body
	sent     bool    // RoundTrip was called

	// detached is the upstream request's context, which outlives the client's.
	detached context.Context
	cancel   context.CancelFunc

	// mu guards the rest, and calls on w from the timer.
	mu               sync.Mutex
	timer            *time.Timer // for watchUpload
	answered, stream bool
	finished         bool
	stalled          int // the status to answer, if the upload stopped for the whole timeout
}

// forward sends an admitted request to the service, and copies the answer back.
func (u *upstream) forward(w http.ResponseWriter, r *http.Request, route *route) {
	x := &exchange{upstream: u, route: route, w: w, request: r, client: r.Context(), start: time.Now()}
	x.detached, x.cancel = context.WithCancel(context.WithoutCancel(x.client))
	defer x.finish()
	if route.stream || len(route.limiters) == 0 {
		x.becomeStream()
	} else if slices.ContainsFunc(route.limiters, timesFirstToken) {
		defer context.AfterFunc(x.client, x.becomeStream)()
	}
	proxy := httputil.ReverseProxy{Rewrite: u.rewrite, Transport: x, ErrorHandler: x.fail, BufferPool: &u.buffers, ErrorLog: u.noise}
	proxy.ServeHTTP(w, r)
}

func timesFirstToken(l *agent.Limiter) bool { return handle.Params(l).FirstToken }

// RoundTrip owns out, which httputil.ReverseProxy made for it.
func (x *exchange) RoundTrip(out *http.Request) (*http.Response, error) {
	out, x.sent = out.WithContext(x.detached), true
	if out.Body != nil {
		limitUnreadBody(x.w, out, time.Time{}) // watchUpload takes over
		// A gRPC stream has no natural size, and its server limits each message.
		if limit := x.upstream.config.MaxBodyBytes; limit > 0 && !isGRPC(out) {
			out.Body = http.MaxBytesReader(nil, out.Body, limit)
		}
		x.upload = &upload{ReadCloser: out.Body, since: x.start}
		out.Body = x.upload
		x.mu.Lock()
		x.timer = time.AfterFunc(min(stallCheck, x.upstream.config.Timeout), x.watchUpload)
		x.mu.Unlock()
	}
	resp, err := x.upstream.transport(out, x.route.stream).RoundTrip(out)
	if err == nil {
		x.begin(resp)
	}
	return resp, err
}

// watchUpload runs now and then until the body is sent, and ends a request whose body has stalled.
func (x *exchange) watchUpload() {
	x.mu.Lock()
	defer x.mu.Unlock()
	state := x.upload.state()
	// An HTTP/2 stream that has been answered, such as gRPC's, may be quiet for as long as it likes.
	if x.finished || x.route.stream || state.ended || x.answered && x.request.ProtoMajor > 1 {
		return
	}
	switch stalled := state.idle >= x.upstream.config.Timeout; {
	case stalled && state.reading:
		x.stalled = http.StatusRequestTimeout
		x.cancel()
		_ = http.NewResponseController(x.w).SetReadDeadline(x.start)
	case stalled && !x.answered:
		x.stalled = http.StatusGatewayTimeout
		x.cancel()
	default:
		x.timer.Reset(min(stallCheck, x.upstream.config.Timeout))
	}
}

// uploading reports whether an HTTP/1 client has yet to send some of its body.
func (x *exchange) uploading() bool {
	return x.upload != nil && x.request.ProtoMajor == 1 && !x.upload.whole()
}

// answerEarly prepares for an answer that begins before an HTTP/1 body has ended. net/http would
// throw the rest of the body away. If the upstream never takes it, no request can follow it.
func (x *exchange) answerEarly() {
	if x.uploading() {
		_ = http.NewResponseController(x.w).EnableFullDuplex()
		x.w.Header().Set("Connection", "close")
	}
}

// begin decides what kind of answer has begun.
func (x *exchange) begin(resp *http.Response) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.answered = true
	if resp.StatusCode == http.StatusSwitchingProtocols {
		x.becomeStreamLocked()
		return
	}
	x.answerEarly()
	contentType := resp.Header["Content-Type"]
	if contentType == nil {
		x.w.Header()["Content-Type"] = nil // or net/http would guess one
	}
	if resp.ContentLength != 0 {
		resp.Body = &download{ReadCloser: resp.Body, exchange: x, long: resp.ContentLength < 0 || resp.ContentLength > bufferBytes}
	}
	events := len(contentType) > 0 && strings.HasPrefix(strings.ToLower(contentType[0]), "text/event-stream")
	if events || isFailure(resp) && x.quick() {
		x.becomeStreamLocked()
	}
}

// becomeStream takes the request out of the latency signal, and lets the client's leaving end it.
func (x *exchange) becomeStream() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.finished {
		x.becomeStreamLocked()
	}
}

func (x *exchange) becomeStreamLocked() {
	if !x.stream {
		x.stream = true
		httplimit.Stream(x.w)
		context.AfterFunc(x.client, x.cancel)
	}
}

func isFailure(resp *http.Response) bool {
	switch resp.Header.Get("Grpc-Status") { // here only when the call failed before any message
	case "2", "8", "13", "14": // UNKNOWN, RESOURCE_EXHAUSTED, INTERNAL, UNAVAILABLE
		return true
	}
	return resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests
}

// quick reports whether the upstream has met its target since it was last given any of the request.
// A slower failure is a sign of congestion, and is timed.
func (x *exchange) quick() bool {
	if x.upload == nil {
		return time.Since(x.start) < x.target()
	}
	state := x.upload.state()
	return state.reading || state.idle < x.target()
}

// target is the tightest p99 objective of the route's policies.
func (x *exchange) target() (target time.Duration) {
	for _, l := range x.route.limiters {
		if t := handle.Params(l).Target; t > 0 && (target == 0 || t < target) {
			target = t
		}
	}
	return cmp.Or(target, defaultTarget)
}

// fail answers a request that got no response.
func (x *exchange) fail(w http.ResponseWriter, _ *http.Request, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var uploadErr error
	if x.upload != nil {
		uploadErr = x.upload.state().err
	}
	status := http.StatusBadGateway
	switch {
	case errors.As(uploadErr, new(*http.MaxBytesError)):
		status = http.StatusRequestEntityTooLarge
	case x.stalled != 0:
		status = x.stalled
	case errors.Is(uploadErr, os.ErrDeadlineExceeded):
		status = http.StatusRequestTimeout
	case isTimeout(err):
		status = http.StatusGatewayTimeout
	case !x.sent || uploadErr != nil || x.stream && x.client.Err() != nil:
		status = http.StatusBadRequest
	}
	clientsFault := status < http.StatusInternalServerError
	if !clientsFault {
		x.upstream.logFailure(err)
	}
	// An error after the client left is likely the upstream giving up at the client's own deadline.
	if clientsFault || status == http.StatusBadGateway && x.quick() && x.client.Err() == nil {
		x.becomeStreamLocked()
	}
	x.answerEarly()
	http.Error(w, http.StatusText(status), status)
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// finish must be deferred directly, since it calls recover.
func (x *exchange) finish() {
	x.mu.Lock()
	x.finished = true
	if x.timer != nil {
		x.timer.Stop()
	}
	x.mu.Unlock()
	x.cancel()
	left := x.client.Err() != nil
	if x.uploading() {
		// net/http would end the transport's read itself, and then wait for the rest with no deadline.
		x.upload.stop(http.NewResponseController(x.w))
		limitUnreadBody(x.w, x.request, time.Now().Add(x.upstream.config.Timeout))
	}
	// The copy to a client that has left ends in a panic, which would throw the latency away.
	if !left {
		return
	}
	if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
		_ = http.NewResponseController(x.w).SetWriteDeadline(x.start) // a cut answer must not look whole
	} else if cause != nil {
		panic(cause)
	}
}
