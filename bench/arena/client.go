package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
)

// outcome is what a client saw of a request.
type outcome int

const (
	unanswered outcome = iota
	served
	refused
	failed
)

// client makes one request and waits for the answer. It never gives up or retries, until its
// scope ends. It is safe for concurrent use.
type client func(path string) outcome

func newGRPCClient(t *scope.T, addr string) client {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	t.Must(err)
	t.Cleanup(func() { conn.Close() })
	return func(string) outcome {
		switch status.Code(conn.Invoke(context.Background(), workload.GRPCPath, new(emptypb.Empty), new(emptypb.Empty))) {
		case codes.OK:
			return served
		case codes.ResourceExhausted:
			return refused
		default:
			return failed
		}
	}
}

// connections is a pool of HTTP/1.1 connections, which opens one whenever none is idle. It costs
// less than http.Transport, which hands each request through two more goroutines.
type connections struct {
	open context.Context // its end closes them all
	addr string

	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	reader *bufio.Reader
}

func newHTTPClient(t *scope.T, addr string) client {
	open, closeAll := context.WithCancel(context.Background())
	t.Cleanup(closeAll)
	return (&connections{open: open, addr: addr}).get
}

func (p *connections) get(path string) outcome {
	c, err := p.take()
	if err != nil {
		return failed
	}
	code, last, err := c.get(path)
	if err != nil {
		c.Close()
		return failed
	}
	if last {
		c.Close()
	} else {
		p.mu.Lock()
		p.idle = append(p.idle, c)
		p.mu.Unlock()
	}
	switch code {
	case http.StatusOK:
		return served
	case http.StatusTooManyRequests:
		return refused
	}
	return failed
}

func (p *connections) take() (*connection, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		c := p.idle[last]
		p.idle = p.idle[:last]
		return c, nil
	}
	p.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(p.open, "tcp", p.addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(p.open, func() {
		// A reset frees the port at once. Trials would run out of them otherwise.
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	})
	return &connection{conn, bufio.NewReader(conn)}, nil
}

// get also says whether the server will now close the connection.
func (c *connection) get(path string) (code int, last bool, err error) {
	if _, err := io.WriteString(c.Conn, "GET "+path+" HTTP/1.1\r\nHost: arena\r\n\r\n"); err != nil {
		return 0, true, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0, true, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, response.Close, err
}
