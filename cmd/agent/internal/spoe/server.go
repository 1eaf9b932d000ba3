package spoe

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/cmd/agent/internal/auth"
)

const (
	// largestFrame is four times HAProxy's default buffer, which holds a request's headers.
	largestFrame = 64 << 10
	// mostConnections and mostWaiting, the requests being decided for one connection, bound memory.
	mostConnections, mostWaiting = 4096, 256
	// helloTimeout and writeTimeout free the connection of a peer that is not HAProxy, or has stalled.
	helloTimeout, writeTimeout = 10 * time.Second, 10 * time.Second
	// acceptPause is the wait after a failure to accept, as for want of file descriptors.
	acceptPause = 100 * time.Millisecond
)

var errMalformed = errors.New("a frame is malformed, or not of SPOE 2.0")

// Serve answers on port until ctx ends. It then answers the requests that it has read, and closes the port.
func Serve(ctx context.Context, port net.Listener, gateways *auth.Handler, log *slog.Logger) error {
	port = netutil.LimitListener(port, mostConnections)
	defer context.AfterFunc(ctx, func() { port.Close() })()
	var connections sync.WaitGroup
	defer connections.Wait()
	var complain sync.Once
	for ctx.Err() == nil {
		conn, err := port.Accept()
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		connections.Go(func() {
			c := &connection{Conn: conn, in: bufio.NewReader(conn), gateways: gateways}
			if err := c.serve(ctx); errors.Is(err, errMalformed) {
				complain.Do(func() {
					log.Error("Closed a connection to --spoe.listen-address", "peer", conn.RemoteAddr(), "err", err)
				})
			}
		})
	}
	return nil
}

type connection struct {
	net.Conn
	in       *bufio.Reader
	gateways *auth.Handler
}

func (c *connection) serve(ctx context.Context) error {
	defer c.Close()
	_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
	stopReading := func() { _ = c.SetReadDeadline(time.Now()) }
	stop := context.AfterFunc(ctx, stopReading)
	err := c.greet()
	if stop(); err != nil {
		return err
	}
	_ = c.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, stopReading)()

	var waiting errgroup.Group
	waiting.SetLimit(mostWaiting)
	for err == nil {
		err = c.answerNext(context.WithoutCancel(ctx), &waiting)
	}
	_ = waiting.Wait() // HAProxy has given up on an answer that could not be sent
	_ = c.send(newFrame(agentDisconnect, 0, 0).withNumber("status-code", 0).withText("message", "closing"))
	return err
}

func (c *connection) greet() error {
	kind, _, d, err := c.receive()
	if err != nil {
		return err
	}
	var size uint64
	for d.more() {
		name := d.text()
		if _, number := d.value(); name == "max-frame-size" {
			size = min(number, largestFrame)
		}
	}
	if kind != haproxyHello || d.failed || size == 0 {
		return errMalformed
	}
	return c.send(newFrame(agentHello, 0, 0).withText("version", "2.0").withNumber("max-frame-size", size).withText("capabilities", "pipelining"))
}

// answerNext reads a frame, and starts to answer it.
func (c *connection) answerNext(ctx context.Context, waiting *errgroup.Group) error {
	kind, reply, d, err := c.receive()
	switch {
	case err != nil:
		return err
	case kind == haproxyDisconnect:
		return io.EOF
	case kind != notify:
		return nil // the protocol says to skip those that are not known
	}
	q := readQuestion(d)
	if d.failed {
		return errMalformed
	}
	waiting.Go(func() error { return c.send(reply.withAnswer(c.gateways.Ask(ctx, q))) })
	return nil
}

// receive reads a frame, and returns the start of its acknowledgement and its payload.
func (c *connection) receive() (kind byte, reply frame, payload *decoder, err error) {
	var length [4]byte
	if _, err := io.ReadFull(c.in, length[:]); err != nil {
		return 0, nil, nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > largestFrame {
		return 0, nil, nil, fmt.Errorf("%w: it has over %d bytes", errMalformed, largestFrame)
	}
	d := &decoder{rest: make([]byte, size)}
	if _, err := io.ReadFull(c.in, d.rest); err != nil {
		return 0, nil, nil, err
	}
	kind = d.byte()
	d.take(4) // its flags, which matter only to fragments
	return kind, newFrame(ack, d.varint(), d.varint()), d, nil
}

// send writes a frame whole, whoever else is sending.
func (c *connection) send(f frame) error {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := c.Write(f.finish())
	if err != nil {
		c.Close() // part of the frame may have gone
	}
	return err
}
