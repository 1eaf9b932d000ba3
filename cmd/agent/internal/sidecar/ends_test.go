package sidecar_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// The long target keeps a busy machine from passing for a lost end.
const endsPolicies = `
policies:
  - {name: per-address, rate: 1000/s, key: ip, scope: instance}
  - {name: site, concurrency: 1, adapt: {p99: 20s}}
  - {name: other, concurrency: 1}
  - {name: tokens, rate: 1/d, burst: 100, key: caller, scope: instance}
  - {name: model, adapt: {first_token: 20s}}
`

func startWithEnds(t *testing.T, flags ...string) *running {
	return start(t, append(flags, "--config.file="+testkit.File(t, endsPolicies))...)
}

// metric is -1 if there is no such series. Its name is without flyball_.
func (r *running) metric(t *testing.T, series string) float64 {
	_, _, page := call(t, r.url+"/metrics", "")
	_, rest, _ := strings.Cut(page, "\nflyball_"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return -1
	}
	return value
}

func (r *running) await(t *testing.T, series string, want float64) {
	t.Helper()
	testserver.Eventually(t, fmt.Sprint(series, " to be ", want), func() bool { return r.metric(t, series) == want })
}

const (
	siteInFlight = `in_flight_requests{policy="site"}`
	siteTimed    = `request_duration_seconds_count{policy="site"}`
)

// heldService answers /hold only when it is let go, /large with more than sockets can buffer, and /crash never.
type heldService struct {
	addr    string
	arrived chan struct{}
	letGo   func()
}

func startHeldService(t *testing.T) *heldService {
	release := make(chan struct{})
	s := &heldService{arrived: make(chan struct{}, 1), letGo: sync.OnceFunc(func() { close(release) })}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/hold":
			s.arrived <- struct{}{}
			<-release
		case "/large":
			_, _ = w.Write(make([]byte, 16<<20))
		case "/crash":
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(s.letGo)
	s.addr = server.Listener.Addr().String()
	return s
}

// dial sends the start of a request by hand.
func dial(t *testing.T, front, text string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(front, "http://"))
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	testkit.Must(t, err)
	return conn
}

func TestGatewayHoldsAPlaceUntilTheEnd(t *testing.T) {
	eachGateway(t, func(t *testing.T, startGateway startGateway) {
		a, service := startWithEnds(t), startHeldService(t)
		front := startGateway(t, a.addr(), service.addr)
		var client sync.WaitGroup
		client.Go(func() {
			if header, _ := (visit{url: front + "/hold"}).expect(t, 200); header.Get("Flyball-Permit") != "" {
				t.Errorf("the client got %v", header)
			}
		})
		<-service.arrived
		header, _ := visit{url: front, headers: []string{"Flyball-Permit", strings.Repeat("0", 32)}}.expect(t, 429)
		if header.Get("Flyball-Reason") != "concurrency" || header.Get("Retry-After") == "" {
			t.Errorf("refused with %v", header)
		}
		service.letGo()
		client.Wait()
		a.await(t, siteTimed, 1)
		visit{url: front}.expect(t, 200)
		a.await(t, siteTimed, 2)
		if unknown := a.metric(t, "ends_unknown_total"); unknown != 0 || a.log.Has("This way in") {
			t.Errorf("%v unknown ends, and logged %s", unknown, &a.log)
		}
	})
}

func TestGatewayEndsRequestsWhoseClientsHangUp(t *testing.T) {
	eachGateway(t, func(t *testing.T, startGateway startGateway) {
		a := startWithEnds(t)
		front := startGateway(t, a.addr(), startService(t))
		// Some hang up before the agent is asked, some while it answers, and some after.
		for i := range 100 {
			conn := dial(t, front, "GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
			for since := time.Now(); time.Since(since) < time.Duration(i)*20*time.Microsecond; {
				runtime.Gosched() // a sleep is too coarse
			}
			conn.Close()
		}
		testserver.Eventually(t, "a request is admitted", func() bool {
			status, _, _ := visit{url: front}.send(t)
			return status == 200
		})
		a.await(t, siteInFlight, 0)
		if _, _, page := call(t, a.url+"/metrics", ""); !regexp.MustCompile(`permits_expired_total{policy="site".*} 0\n`).MatchString(page) {
			t.Error("a place came back only by expiring")
		}
	})
}

func TestGatewayDoesNotTimeARequestThatGotNoAnswer(t *testing.T) {
	eachGateway(t, func(t *testing.T, startGateway startGateway) {
		a := startWithEnds(t)
		front := startGateway(t, a.addr(), startHeldService(t).addr)
		visit{url: front + "/crash"}.expect(t, 502)
		a.await(t, siteInFlight, 0)
		if timed := a.metric(t, siteTimed); timed > 0 {
			t.Errorf("%v requests were timed", timed)
		}
	})
}

func TestASlowClientIsNotLatency(t *testing.T) {
	const dawdle = time.Second
	const head = " HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n"
	for name, startGateway := range map[string]startGateway{"nginx": patient(startNginx), "haproxy": patient(startHAProxy)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := startWithEnds(t)
			front := startGateway(t, a.addr(), startHeldService(t).addr)
			for _, parts := range [][2]string{
				{"GET /large" + head + "\r\n", ""},
				{"POST /" + head + "Content-Length: 2\r\n\r\nx", "x"},
				{"POST /" + head + "Content-Length: 100001\r\n\r\n" + strings.Repeat("x", 100000), "x"},
			} {
				conn := dial(t, front, parts[0])
				time.Sleep(dawdle)
				_, _ = io.WriteString(conn, parts[1])
				if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 200") {
					t.Fatalf("%.30q: %.30q", parts[0], answer)
				}
				conn.Close()
				a.await(t, siteInFlight, 0)
			}
			if timed, sum := a.metric(t, siteTimed), a.metric(t, `request_duration_seconds_sum{policy="site"}`); timed < 2 || sum > 0.9*dawdle.Seconds() {
				t.Errorf("%v requests took %v s", timed, sum)
			}
		})
	}
}

func TestHAProxyCanEndARequestBeforeItIsRead(t *testing.T) {
	a := startWithEnds(t)
	front := patient(startHAProxy)(t, a.addr(), startHeldService(t).addr, "    option forwardfor", "    option logasap")
	dial(t, front, "GET /large HTTP/1.1\r\nHost: shop\r\n\r\n")
	a.await(t, siteTimed, 1)
}

// A refused request's end is all that tells a service that hangs from ends that are lost.
func TestGatewayKeepsTheCapOfAServiceThatHangs(t *testing.T) {
	eachGateway(t, func(t *testing.T, startGateway startGateway) {
		t.Parallel()
		a, service := startWithEnds(t), startHeldService(t)
		front := startGateway(t, a.addr(), service.addr)
		dial(t, front, "GET /hold HTTP/1.1\r\nHost: shop\r\n\r\n")
		<-service.arrived
		for range 40 {
			visit{url: front}.expect(t, 429)
			time.Sleep(100 * time.Millisecond)
		}
	})
}

func TestNginxWhoseEndsAreLost(t *testing.T) {
	t.Parallel()
	a, elsewhere := startWithEnds(t), testserver.FreeAddr(t)
	lost, err := net.ListenPacket("udp", elsewhere)
	testkit.Must(t, err)
	defer lost.Close()
	front := patient(startNginx)(t, a.addr(), startService(t), "syslog:server="+shippedAgent, "syslog:server="+elsewhere)
	const missing = `ends_missing{policy="site",via="nginx"}`
	testserver.Eventually(t, "the agent gives up on ends", func() bool {
		visit{url: front}.send(t)
		time.Sleep(100 * time.Millisecond)
		return a.metric(t, missing) == 1
	})
	visit{url: front}.expect(t, 200)
	visit{url: front}.expect(t, 200)

	line := make([]byte, 1000)
	n, _, err := lost.ReadFrom(line)
	testkit.Must(t, err)
	to, err := net.ResolveUDPAddr("udp", a.addr())
	testkit.Must(t, err)
	_, err = lost.WriteTo(line[:n], to)
	testkit.Must(t, err)
	a.await(t, missing, 0)
	visit{url: front}.expect(t, 200)
	visit{url: front}.expect(t, 429)
	if !a.log.Has("have stopped arriving") || !a.log.Has("arriving again") {
		t.Errorf("logged %s", &a.log)
	}
}

func TestNginxThatReportsNoEndsGetsTheRates(t *testing.T) {
	a, front := startWithEnds(t), testserver.FreeAddr(t)
	config := testserver.Rewrite(t, "testdata/nginx-without-ends.conf", t.TempDir(),
		shippedFront, front, shippedService, startService(t), shippedAgent, a.addr(), "timeout 1s", "timeout 60s")
	testserver.StartNginx(t, config, front)
	for range 3 {
		visit{url: "http://" + front}.expect(t, 200)
	}
	if a.metric(t, `ends_missing{policy="site",via="nginx"}`) != 1 || a.metric(t, `requests_admitted_total{policy="site"}`) != 3 ||
		!a.log.Has("never says when a request ends") {
		t.Errorf("want three admissions, and word of the missing ends: %s", &a.log)
	}
}

func TestNginxEndsThePermitsOfEachRedirect(t *testing.T) {
	a := startWithEnds(t)
	front := patient(startNginx)(t, a.addr(), startService(t), "location / {", `
		location /app { try_files /absent /again; }
		location /again { try_files /absent /inner; }
		location /inner { auth_request /_other; proxy_pass http://`+startService(t)+`; }
		location = /_other {
			proxy_pass http://flyball/v1/auth/nginx?policy=other&ends;
			proxy_set_header X-Forwarded-For $remote_addr;
			proxy_set_header X-Forwarded-Method GET;
			proxy_set_header X-Forwarded-Uri /;
			proxy_set_header Flyball-Permit $flyball_permit;
		}
		location / {`)
	visit{url: front + "/app"}.expect(t, 200)
	a.await(t, siteTimed, 1)
	a.await(t, `request_duration_seconds_count{policy="other"}`, 1)
}

func TestHAProxyAdmitsNothingForTheSizeOfItsHeaders(t *testing.T) {
	a := start(t, "--config.file="+testkit.File(t, gatewayPolicies))
	front := patient(startHAProxy)(t, a.addr(), startService(t), shippedQuery, "policy=per-user")
	visit{url: front}.expect(t, 200)
	for size := 7000; size < 17000; size += 250 {
		padding := strings.Repeat("x", size)
		for _, head := range []string{"GET / HTTP/1.1\r\nPadding: " + padding, "GET /" + padding + " HTTP/1.1"} {
			if status := sendWhole(t, front, head); status/100 != 4 {
				t.Errorf("%d bytes: %d", size, status)
			}
		}
	}
}

// sendWhole makes a request in one write. http.Transport would take several, and fail if a refusal
// closed the connection between them.
func sendWhole(t *testing.T, url, head string) (status int) {
	t.Helper()
	addr := strings.TrimPrefix(url, "http://")
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(head + "\r\nHost: " + addr + "\r\n\r\n")); err != nil {
		t.Fatal(err)
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}
