package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"
)

// inlineTransport makes a round trip over plain HTTP/1 on its caller's goroutine. http.Transport
// passes each through two more, so that it can write and read at once, and that costs a sixth of
// the proxy's throughput. A request that suitsInline needs neither.
type inlineTransport struct {
	pool    *linkPool
	timeout time.Duration // for the answer to begin
}

// suitsInline reports whether a request has nothing to send after its headers, and is safe to send twice.
func suitsInline(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Body == nil && r.Header["Upgrade"] == nil
}

// errHungUp is a connection that failed before any of its answer came.
var errHungUp = errors.New("the upstream closed the connection without answering")

// RoundTrip holds a connection until the answer's body has been read or closed, or the request's context ends.
func (t *inlineTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if l := t.pool.take(); l != nil {
		// The service may have been closing it as the request left.
		if resp, err := t.send(l, r); !errors.Is(err, errHungUp) {
			return resp, err
		}
	}
	l, err := t.pool.dial(r.Context())
	if err != nil {
		return nil, err
	}
	return t.send(l, r)
}

func (t *inlineTransport) send(l *link, r *http.Request) (*http.Response, error) {
	body := &inlineBody{pool: t.pool, link: l, detach: context.AfterFunc(r.Context(), l.close)}
	_ = l.conn.SetDeadline(time.Now().Add(t.timeout))
	resp, err := ask(l, r)
	if err != nil {
		body.release(false)
		return nil, err
	}
	_ = l.conn.SetDeadline(time.Time{})
	body.reusable = !resp.Close && resp.StatusCode != http.StatusSwitchingProtocols
	if resp.Body == http.NoBody {
		body.release(true)
	} else {
		body.source, resp.Body = resp.Body, body
	}
	return resp, nil
}

// ask writes a request, and reads the headers of its final answer.
func ask(l *link, r *http.Request) (*http.Response, error) {
	l.unread.N = maxResponseHeaderBytes
	defer func() { l.unread.N = math.MaxInt64 }()
	if err := writeAndWait(l.out, l.in, r); isTimeout(err) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errHungUp, err)
	}
	for {
		resp, err := http.ReadResponse(l.in, r)
		if err != nil && l.unread.N == 0 {
			return nil, fmt.Errorf("the upstream's headers are over %d bytes", maxResponseHeaderBytes)
		}
		if err != nil || resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, err
		}
	}
}

// writeAndWait returns once the first byte of an answer has come.
func writeAndWait(out *bufio.Writer, in *bufio.Reader, r *http.Request) error {
	if err := r.Write(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	_, err := in.Peek(1)
	return err
}

// inlineBody gives its connection back at the end of an answer.
type inlineBody struct {
	source   io.Reader // never closed, since that would wait for all the rest of it
	pool     *linkPool
	link     *link       // nil once released
	detach   func() bool // stops the request's context from closing the link, and is false if that is too late
	reusable bool
}

func (b *inlineBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		b.release(errors.Is(err, io.EOF))
	}
	return n, err
}

func (b *inlineBody) Close() error {
	b.release(false)
	return nil
}

// release keeps the connection only if the whole answer has been read.
func (b *inlineBody) release(whole bool) {
	if b.link == nil {
		return
	}
	if b.detach() && whole && b.reusable {
		b.pool.put(b.link)
	} else {
		b.link.close()
	}
	b.link = nil
}
