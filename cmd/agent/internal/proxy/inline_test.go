package proxy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
)

const plainAnswer = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nplain"

// rawService writes its answers by hand, and counts what it sees.
type rawService struct {
	url                   string
	dials, open, requests atomic.Int32
}

func serveRaw(t *testing.T, answer func(conn net.Conn, path string)) *rawService {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { port.Close() })
	s := &rawService{url: "http://" + port.Addr().String()}
	converse := func(conn net.Conn) {
		defer s.open.Add(-1)
		defer conn.Close()
		for in := bufio.NewReader(conn); ; {
			r, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			s.requests.Add(1)
			if r.URL.Path == "/plain" {
				fmt.Fprint(conn, plainAnswer)
			} else {
				answer(conn, r.URL.Path)
			}
		}
	}
	go func() {
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			s.dials.Add(1)
			s.open.Add(1)
			go converse(conn)
		}
	}()
	return s
}

// describeAnswer is all that a client gets.
func (f *front) describeAnswer(method, path string) string {
	conn := f.send(method + " " + path + " HTTP/1.1\r\nHost: x\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return "cut"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "cut"
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s%s", resp.StatusCode, body, resp.Trailer.Get("Sum")))
}

func (f *front) expectAnswer(method, path, want string) {
	f.Helper()
	if got := f.describeAnswer(method, path); got != want {
		f.Errorf("%s %s: got %q, want %q", method, path, got, want)
	}
}

// A GET goes by inlineTransport, and a DELETE by http.Transport.
func TestBothTransportsReadAnswersAlike(t *testing.T) {
	const ok, chunked, failed = "HTTP/1.1 200 OK\r\n", "Transfer-Encoding: chunked\r\n\r\n", "502 Bad Gateway"
	for name, c := range map[string]struct {
		answer  string
		hangsUp bool
		want    string
	}{
		"no body":       {"HTTP/1.1 204 No Content\r\n\r\n", false, "204"},
		"trailer":       {ok + "Trailer: Sum\r\n" + chunked + "1\r\nx\r\n0\r\nSum: 7\r\n\r\n", false, "200 x7"},
		"hints first":   {"HTTP/1.1 103 Early Hints\r\n\r\n" + plainAnswer, false, "200 plain"},
		"endless hints": {strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 50_000), false, failed},
		"huge header":   {ok + "Big: " + strings.Repeat("x", 2*maxResponseHeaderBytes) + "\r\n\r\n", false, failed},
		"until closed":  {"HTTP/1.0 200 OK\r\n\r\nold", true, "200 old"},
		"cut short":     {ok + "Content-Length: 9\r\n\r\nshort", true, "cut"},
		"cut chunks":    {ok + chunked + "1\r\nx\r\n", true, "cut"},
		"not HTTP":      {"hello\r\n\r\n", false, failed},
		"no answer":     {"", true, failed},
		"unasked 101":   {"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", false, failed},
	} {
		t.Run(name, func(t *testing.T) {
			service := serveRaw(t, func(conn net.Conn, _ string) {
				if fmt.Fprint(conn, c.answer); c.hangsUp {
					conn.Close()
				}
			})
			f := startFront(t, guarded, service.url, Config{}, nil)
			for _, method := range []string{http.MethodGet, http.MethodDelete} {
				f.expectAnswer(method, "/", c.want)
				f.expectAnswer(method, "/plain", "200 plain")
			}
		})
	}
}

func TestConnectionsAreReusedAndThenClosed(t *testing.T) {
	service := serveRaw(t, func(conn net.Conn, _ string) { fmt.Fprint(conn, strings.TrimSuffix(plainAnswer, "plain")) })
	f := startFront(t, guarded, service.url, Config{}, nil)
	const rounds = 50
	for range rounds {
		f.expectAnswer(http.MethodGet, "/plain", "200 plain")
		f.expectAnswer(http.MethodHead, "/", "200")
	}
	if dials := service.dials.Load(); dials > rounds/2 { // one, unless the machine stalls
		t.Errorf("%d connections for %d requests", dials, 2*rounds)
	}
	testserver.Eventually(t, "idle connections are closed", func() bool { return service.open.Load() == 0 })
}

func TestSurplusIsNeverAnotherRequestsAnswer(t *testing.T) {
	const surplus = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret"
	answered := make(chan net.Conn, 1)
	service := serveRaw(t, func(conn net.Conn, path string) {
		if path == "/at-once" {
			fmt.Fprint(conn, plainAnswer+surplus)
			return
		}
		fmt.Fprint(conn, plainAnswer)
		answered <- conn
	})
	f := startFront(t, guarded, service.url, Config{}, nil)
	f.expectAnswer(http.MethodGet, "/at-once", "200 plain")
	f.expectAnswer(http.MethodGet, "/plain", "200 plain")
	f.expectAnswer(http.MethodGet, "/later", "200 plain")
	fmt.Fprint(<-answered, surplus)
	f.expectAnswer(http.MethodGet, "/plain", "200 plain")
}

func TestGetIsSentAgainOnlyAfterAHangUpAndOnlyOnce(t *testing.T) {
	var closing atomic.Bool
	service := serveRaw(t, func(conn net.Conn, path string) {
		switch {
		case path == "/closing" && closing.Swap(true):
			fmt.Fprint(conn, plainAnswer)
		case path == "/begun":
			fmt.Fprint(conn, "HTTP/1.1 200")
			conn.Close()
		case path != "/silent":
			conn.Close()
		}
	})
	f := startFront(t, guarded, service.url, Config{Timeout: time.Second}, nil)
	for path, c := range map[string]struct {
		want  string
		sends int32
	}{
		"/closing": {"200 plain", 2}, "/crash": {"502 Bad Gateway", 2}, "/begun": {"502 Bad Gateway", 1}, "/silent": {"504 Gateway Timeout", 1},
	} {
		f.expectAnswer(http.MethodGet, "/plain", "200 plain") // leaves a connection idle
		before := service.requests.Load()
		f.expectAnswer(http.MethodGet, path, c.want)
		if sends := service.requests.Load() - before; sends != c.sends {
			t.Errorf("%s was sent %d times, want %d", path, sends, c.sends)
		}
	}
}

// Clients that leave a stream part way must not pass its connection, or the rest of it, to those that stay.
func TestEachClientGetsItsOwnAnswerWhileOthersLeave(t *testing.T) {
	const clients, rounds = 8, 25
	service := serveRaw(t, func(conn net.Conn, path string) {
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(path), path)
		if path != "/endless" {
			fmt.Fprint(conn, "0\r\n\r\n")
		}
	})
	f := startFront(t, "rate: 1000000/s, adapt: {p99: 30s}", service.url, Config{}, nil)
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() {
			for round := range rounds {
				leaving := f.send(get("/endless"))
				if _, err := leaving.Read(make([]byte, 1)); err != nil {
					t.Errorf("the stream's start was not passed on: %v", err)
				}
				leaving.Close()
				path := fmt.Sprintf("/%d/%d", client, round)
				f.expectAnswer(http.MethodGet, path, "200 "+path)
			}
		})
	}
	running.Wait()
	testserver.Eventually(t, "every connection to the service is closed", func() bool { return service.open.Load() == 0 })
}

func TestPoolClosesLinksPastItsCap(t *testing.T) {
	var pool linkPool
	defer pool.closeIdle(0)
	pool.sweeping = true // so that none is closed for its age
	var far net.Conn
	for range idleConnections + 1 {
		var near net.Conn
		near, far = net.Pipe()
		pool.put(&link{conn: near})
	}
	if err := far.SetDeadline(time.Time{}); len(pool.idle) != idleConnections || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("%d links are idle, and the last gives %v", len(pool.idle), err)
	}
}
