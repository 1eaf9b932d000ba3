package proxy

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"
)

// link is one of inlineTransport's connections.
type link struct {
	conn      net.Conn
	socket    syscall.RawConn
	unread    io.LimitedReader // between conn and in, to bound an answer's headers
	in        *bufio.Reader
	out       *bufio.Writer
	idleSince time.Time
}

func (l *link) close() { _ = l.conn.Close() }

// quiet reports whether the service has neither closed the link nor sent more than its last answer.
// Anything more would be taken for the answer to another client's request.
func (l *link) quiet() bool { return l.in.Buffered() == 0 && nothingToRead(l.socket) }

// linkPool keeps idle links to one address. It is safe for concurrent use.
type linkPool struct {
	addr string

	mu       sync.Mutex
	idle     []*link // the longest idle first
	sweeping bool
}

func newLinkPool(service *url.URL) *linkPool {
	// A name that cannot be encoded leaves no address, so each dial fails, as http.Transport's would.
	addr, _ := httpguts.PunycodeHostPort(net.JoinHostPort(service.Hostname(), cmp.Or(service.Port(), "80")))
	return &linkPool{addr: addr}
}

func (p *linkPool) dial(ctx context.Context) (*link, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", p.addr)
	if err != nil {
		return nil, err
	}
	l := &link{conn: conn, unread: io.LimitedReader{R: conn}, out: bufio.NewWriter(conn)}
	l.in = bufio.NewReader(&l.unread)
	l.socket, _ = conn.(*net.TCPConn).SyscallConn() // it fails only for a nil connection
	return l, nil
}

// take returns an idle link that is fit for use, or nil.
func (p *linkPool) take() *link {
	for {
		l := p.pop()
		if l == nil || l.quiet() {
			return l
		}
		l.close()
	}
}

func (p *linkPool) pop() *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.idle)
	if n == 0 {
		return nil
	}
	l := p.idle[n-1]
	p.idle = slices.Delete(p.idle, n-1, n)
	return l
}

func (p *linkPool) put(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == idleConnections {
		l.close()
		return
	}
	l.idleSince, p.idle = time.Now(), append(p.idle, l)
	if !p.sweeping {
		p.sweeping = true
		time.AfterFunc(upstreamIdle, p.sweep)
	}
}

// sweep runs for as long as any link is idle, so that a proxy with no traffic costs nothing.
func (p *linkPool) sweep() {
	p.closeIdle(upstreamIdle)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeping = len(p.idle) > 0
	if p.sweeping {
		time.AfterFunc(upstreamIdle-time.Since(p.idle[0].idleSince), p.sweep)
	}
}

// closeIdle closes the links that have been idle for at least so long.
func (p *linkPool) closeIdle(atLeast time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := 0
	for ; n < len(p.idle) && time.Since(p.idle[n].idleSince) >= atLeast; n++ {
		p.idle[n].close()
	}
	p.idle = slices.Delete(p.idle, 0, n)
}
