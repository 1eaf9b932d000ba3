package proxy

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/testkit"
)

// describeRequest answers with all that it received, but for the headers that the proxy sets.
func describeRequest(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "Content-Length"} {
		r.Header.Del(name)
	}
	fmt.Fprintf(w, "%s %q %s %q %q %d %x %v", r.Method, r.RequestURI, r.Host, r.Header, r.Trailer, len(body), sha256.Sum256(body), err)
}

func randomRequest(random *rand.Rand) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	some := func(most int, from ...string) (text string) {
		for range random.IntN(most + 1) {
			text += pick(from...)
		}
		return text
	}
	odd := strings.Fields(`a B 7 é %41 %2f %2F %20 %25 %c3 %00 ; : @ = & + , $ ! * ' ( ) [ ] { } | \ ^ " < > ~ . - _ / // /./ /../ ` + "` \xff")
	target := pick("/a"+some(8, odd...), "/"+some(3, "/", "a", "%2f", ";"))
	if random.IntN(3) > 0 {
		target += "?" + some(8, append(odd, "%", "%z", "?")...)
	}
	request := pick("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND", "get") + " " + target + " HTTP/1.1\r\n" +
		"Host: " + pick("shop.test", "Shop.Test.:8080", "[::1]:80") + "\r\n" + pick("", "User-Agent: curl/8\r\n")
	for range random.IntN(6) {
		request += pick("Accept", "accept-encoding", "Authorization", "Cookie", "Content-Type", "Range", "Via", "X_Under", "X-A", "x-a") +
			": " + some(4, append(odd, " ", "\t", "gzip")...) + "\r\n"
	}
	body := strings.Repeat(some(5, odd...), 1<<random.IntN(15))
	switch framing := pick("none", "length", "chunks", "trailer"); framing {
	case "none":
		return request + "\r\n"
	case "length":
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", request, len(body), body)
	default:
		var announced, trailer string
		if framing == "trailer" {
			announced, trailer = "Trailer: Sum\r\n", "Sum: 7\r\n"
		}
		return fmt.Sprintf("%s%sTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n%x\r\n%sy\r\n0\r\n%s\r\n", request, announced, len(body)+1, body, trailer)
	}
}

func TestServiceReceivesWhatItWouldWithNoProxy(t *testing.T) {
	upstream := serve(t, describeRequest)
	proxied, direct := startFront(t, "concurrency: 10", upstream, Config{}, nil), &front{T: t, addr: strings.TrimPrefix(upstream, "http://")}
	requests := []string{get("/s?ids=1;2;3"), get("/s?q=100%&page=2"), get("/s?"), get("/a%2Fb|c")}
	for random := rand.New(rand.NewPCG(1, 2)); len(requests) < 500; {
		requests = append(requests, randomRequest(random))
	}
	ask := func(f *front, request string) (int, string) {
		conn := f.send(request)
		defer conn.Close()
		return f.read(conn)
	}
	for _, request := range requests {
		status, want := ask(direct, request)
		if _, got := ask(proxied, request); got != want || status != http.StatusOK {
			t.Fatalf("%.300q:\n got %s\nwant %s (%d)", request, got, want, status)
		}
	}
}

func TestOddBytesAreEncodedOnlyAfterTwoSlashes(t *testing.T) {
	f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }), Config{}, nil)
	if _, got := f.read(f.send(get("//a%2fb|c?d|e"))); got != "//a%2fb%7Cc?d|e" {
		t.Errorf("got %s", got)
	}
}

// A server that reads the path to the letter does not find /free%2F| under /free.
func TestOddBytesDoNotChangeTheLiteralRoute(t *testing.T) {
	f := startFront(t, "rate: 0/s", serve(t, describeRequest), Config{Routes: []routes.Route{{Path: "/free"}}}, nil)
	for path, want := range map[string]int{"/free/|": 200, "/free%2F|": 429} {
		if got, _ := f.read(f.send(get(path))); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestUploadGoesOnAfterTheAnswerBegins(t *testing.T) {
	f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_ = http.NewResponseController(w).Flush()
		n, err := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n, err)
	}), Config{}, nil)
	half := strings.Repeat("x", 10_000)
	conn := f.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 20000\r\n\r\n" + half)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Fprint(conn, half)
	if got, _ := io.ReadAll(resp.Body); string(got) != "20000 <nil>" {
		t.Errorf("the service read %s", got)
	}
}

func TestUploadThatStallsAfterItsAnswerIsClosed(t *testing.T) {
	testkit.Slow(t)
	f := startFront(t, guarded, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusForbidden)
	}), Config{Timeout: 2 * time.Second}, nil)
	got, err := io.ReadAll(f.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 20000\r\n\r\n" + strings.Repeat("x", 10_000)))
	if !strings.HasPrefix(string(got), "HTTP/1.1 403") || err != nil {
		t.Errorf("got %q, %v; want the answer, and then the end of the connection", got, err)
	}
}

// idleCloser is a connection to a server that closes it after a time idle, and whose notice of
// that is still on its way.
type idleCloser struct {
	net.Conn
	after  time.Duration
	usedAt *atomic.Int64
}

func (c idleCloser) Write(p []byte) (int, error) {
	now := time.Now().UnixNano()
	if last := c.usedAt.Swap(now); last != 0 && time.Duration(now-last) >= c.after {
		return len(p), c.Close()
	}
	return c.Conn.Write(p)
}

func TestPostsNeverMeetAConnectionThatTheServiceIsClosing(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 2 * time.Second, 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			dial := serveInMemory(t, &http.Server{Handler: http.HandlerFunc(describeRequest)})
			p := proxyInMemory(t, newAgent(t, "[{name: p, "+guarded+"}]"), func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := dial(ctx, network, addr)
				return idleCloser{conn, after, new(atomic.Int64)}, err
			})
			s := &site{t: t, client: &http.Client{Transport: &http.Transport{DialContext: serveInMemory(t, &http.Server{Handler: p})}}}
			for gap := time.Duration(0); gap < 6*time.Second; gap += 100 * time.Millisecond {
				time.Sleep(gap)
				if got := s.call("/", strings.NewReader("order"), 0); got != http.StatusOK {
					t.Errorf("closing after %v: got %d after a gap of %v", after, got, gap)
				}
			}
		})
	}
}
