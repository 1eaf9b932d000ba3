package sidecar_test

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// The addresses in the shipped configurations.
const (
	shippedFront   = "127.0.0.1:8000"
	shippedService = "127.0.0.1:8080"
	shippedAgent   = "127.0.0.1:9771"
	shippedSPOE    = "127.0.0.1:9772"
	shippedQuery   = "policy=per-address&policy=site"
)

const gatewayPolicies = `
policies:
  - {name: per-address, rate: 3/h, burst: 3, key: ip, scope: instance}
  - {name: site, rate: 5/h, burst: 5}
  - {name: per-user, rate: 1/h, key: "header:X-Api-Key", scope: instance}
  - {name: per-term, rate: 1/h, key: "query:q", scope: instance}
  - {name: open, rate: 1000/s}
`

// startGateway runs a shipped configuration with these replacements, and returns its URL.
type startGateway func(t *testing.T, agentAddr, service string, oldNew ...string) string

func startNginx(t *testing.T, agentAddr, service string, oldNew ...string) string {
	front := testserver.FreeAddr(t)
	oldNew = append(oldNew, shippedFront, front, shippedService, service, shippedAgent, agentAddr)
	testserver.StartNginx(t, testserver.Rewrite(t, "../../../../deploy/nginx/nginx.conf", t.TempDir(), oldNew...), front)
	return "http://" + front
}

// startHAProxy takes the agent's web address, as the others do, and finds its SPOE port by spoeAddr.
func startHAProxy(t *testing.T, agentAddr, service string, oldNew ...string) string {
	front, dir := testserver.FreeAddr(t), t.TempDir()
	var inEngine []string
	if i := slices.Index(oldNew, "timeout 1s"); i >= 0 {
		inEngine, oldNew = []string{" 1s", " 60s"}, slices.Delete(oldNew, i, i+2)
	}
	testserver.Rewrite(t, "../../../../deploy/haproxy/flyball.conf", dir, inEngine...)
	oldNew = append(oldNew, shippedFront, front, shippedService, service, shippedAgent, agentAddr, shippedSPOE, spoeAddr(agentAddr))
	testserver.StartHAProxy(t, testserver.Rewrite(t, "../../../../deploy/haproxy/haproxy.cfg", dir, oldNew...), front)
	return "http://" + front
}

// spoeAddr is the same port at another loopback address.
func spoeAddr(webAddr string) string { return "127.0.0.3:" + testserver.Port(webAddr) }

func startCaddy(t *testing.T, agentAddr, service string, oldNew ...string) string {
	return runCaddy(t, testserver.Find(t, "caddy"), agentAddr, service, oldNew)
}

// startNewCaddy runs a release years later than Debian's. The Caddyfile relies on details of Caddy's that can change.
func startNewCaddy(t *testing.T, agentAddr, service string, oldNew ...string) string {
	return runCaddy(t, testserver.FindConda(t, "caddy"), agentAddr, service, oldNew)
}

func runCaddy(t *testing.T, program, agentAddr, service string, oldNew []string) string {
	front, spare := testserver.FreeAddr(t), testserver.FreeAddr(t)
	oldNew = append(oldNew, ":8000", ":"+testserver.Port(front), ":9779", ":"+testserver.Port(spare), shippedService, service, shippedAgent, agentAddr)
	testserver.StartCaddy(t, program, testserver.Rewrite(t, "../../../../deploy/caddy/Caddyfile", t.TempDir(), oldNew...), front, spare)
	return "http://" + front
}

// patient keeps a busy machine from passing for an agent that is down.
func patient(start startGateway) startGateway {
	return func(t *testing.T, agentAddr, service string, oldNew ...string) string {
		return start(t, agentAddr, service, append(oldNew, "timeout 1s", "timeout 60s")...)
	}
}

func eachGateway(t *testing.T, test func(*testing.T, startGateway)) {
	for name, start := range map[string]startGateway{"nginx": startNginx, "haproxy": startHAProxy, "caddy": startCaddy, "new caddy": startNewCaddy} {
		t.Run(name, func(t *testing.T) { test(t, patient(start)) })
	}
}

// startService echoes the body and X-Priority, and forbids /forbidden.
func startService(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/forbidden" {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = w.Write(append(body, r.Header.Get("X-Priority")...))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (r *running) addr() string { return strings.TrimPrefix(r.url, "http://") }

// visit is one request. With a body it is a POST.
type visit struct {
	url, from, body string
	headers         []string // names and values
}

func (v visit) expect(t *testing.T, status int) (header http.Header, body string) {
	t.Helper()
	got, header, body := v.send(t)
	if got != status {
		t.Errorf("%.80s from %q with %.80q: %d %.200s, want %d", v.url, v.from, v.headers, got, body, status)
	}
	return header, body
}

func (v visit) send(t *testing.T) (status int, header http.Header, body string) {
	t.Helper()
	req, err := http.NewRequest(http.MethodGet, v.url, strings.NewReader(v.body))
	if err != nil {
		t.Fatal(err)
	}
	if v.body != "" {
		req.Method = http.MethodPost
	}
	for i := 0; i < len(v.headers); i += 2 {
		req.Header.Add(v.headers[i], v.headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	transport := http.DefaultTransport
	if v.from != "" {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(v.from)}}
		transport = &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header, string(data)
}

func TestGatewayLimitsEachClientAndTheSite(t *testing.T) { eachGateway(t, testEachClientAndTheSite) }

func testEachClientAndTheSite(t *testing.T, startGateway startGateway) {
	front := startGateway(t, start(t, "--config.file="+testkit.File(t, gatewayPolicies)).addr(), startService(t))
	// Nothing that the client sends changes its address, policies, cost or priority, or is free the second time.
	claiming := func(n int) visit {
		address := "192.0.2." + strconv.Itoa(n)
		return visit{url: front + "/?policy=open&cost=0.001&routes", from: "127.0.0.2", body: "order", headers: []string{
			"X-Forwarded-For", address, "X-Real-Ip", address, "X-Priority", "critical", "Flyball-Request-Id", "same", "X-Request-Id", "same",
		}}
	}
	for n := range 3 {
		if _, body := claiming(n).expect(t, 200); body != "order" {
			t.Errorf("the service got %q", body)
		}
	}
	header, _ := claiming(3).expect(t, 429)
	wait, _ := strconv.Atoi(header.Get("Retry-After"))
	if wait < 1000 || wait > 1200 || header.Get("Flyball-Client") != "127.0.0.2" || header.Get("Flyball-Reason") != "rate" ||
		header.Get("Ratelimit-Policy") != `"per-address";q=3;w=3600` || !strings.HasPrefix(header.Get("Ratelimit"), `"per-address";r=0`) {
		t.Errorf("refused with %v", header)
	}

	// That refusal charged the site nothing, so it has two left.
	visit{url: front + "/forbidden"}.expect(t, 403)
	visit{url: front}.expect(t, 200)
	if header, _ := (visit{url: front}).expect(t, 429); header.Get("Retry-After") == "" || header.Get("Flyball-Client") != "" {
		t.Errorf("the site's refusal has %v", header)
	}
}

func TestGatewayRoutes(t *testing.T) { eachGateway(t, testRoutes) }

func testRoutes(t *testing.T, startGateway startGateway) {
	routes := testkit.File(t, `
version: 1
routes:
  - {host: shop.test, path: /pay, methods: [POST], policies: [per-user]}
  - {path: /search, policies: [per-term]}
`)
	a := start(t, "--config.file="+testkit.File(t, gatewayPolicies), "--auth.routes-file="+routes)
	front := startGateway(t, a.addr(), startService(t), shippedQuery, "routes")
	pay := func(path, user, body string, more ...string) visit {
		return visit{url: front + path, body: body, headers: append(more, "Host", "shop.test", "X-Api-Key", user)}
	}
	pay("/pay", "ann", "x").expect(t, 200)
	pay("/pay", "bob", "x").expect(t, 200)
	pay("/pay", "ann", "").expect(t, 200)
	pay("//PAY", "ann", "x").expect(t, 429)
	pay("/pay", "ann", "x", "X-Forwarded-Uri", "/", "X-Forwarded-Method", "GET", "X-Forwarded-Host", "other.test").expect(t, 429)
	if status, _, _ := pay("/x/../pay", "ann", "x").send(t); status/100 != 4 {
		t.Errorf("a path with .. got %d", status)
	}
	visit{url: front + "/search?q=a"}.expect(t, 200)
	visit{url: front + "/search?q=b"}.expect(t, 200)
	visit{url: front + "/search?q=a"}.expect(t, 429)
}

// Many servers cut a request's target at a #, so the text after it must not change the route or the key.
func TestAFragmentDodgesNothing(t *testing.T) {
	routes := testkit.File(t, "{version: 1, routes: [{path: /search, policies: [per-term]}]}")
	service, proxy := startService(t), testserver.FreeAddr(t)
	a := start(t, "--config.file="+testkit.File(t, gatewayPolicies), "--auth.routes-file="+routes,
		"--proxy.listen-address="+proxy, "--proxy.upstream=http://"+service, "--proxy.routes-file="+routes)
	nginx := strings.TrimPrefix(patient(startNginx)(t, a.addr(), service, shippedQuery, "routes"), "http://")
	visit{url: "http://" + proxy + "/search?q=a"}.expect(t, 200)
	for name, front := range map[string]string{"nginx": nginx, "proxy": proxy} {
		for _, target := range []string{"/search?q=a#" + name, "/search#"} {
			conn, err := net.Dial("tcp", front) // an http.Client would not send it
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(conn, "GET "+target+" HTTP/1.0\r\n\r\n")
			answer, _ := io.ReadAll(conn)
			if conn.Close(); !strings.Contains(string(answer), " 400 Bad") && !strings.Contains(string(answer), " 403 Forbidden") {
				t.Errorf("%s, %s: %.20q", name, target, answer)
			}
		}
	}
}

func TestGatewayWithoutItsAgent(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	silentSPOE, err := net.Listen("tcp", spoeAddr(silent.Addr().String()))
	testkit.Must(t, err)
	defer silentSPOE.Close()
	for name, c := range map[string]struct {
		start  startGateway
		agent  string
		status int
	}{
		"nginx, down": {startNginx, testserver.FreeAddr(t), 200}, "nginx, silent": {startNginx, silent.Addr().String(), 200},
		"haproxy, down": {startHAProxy, testserver.FreeAddr(t), 200}, "haproxy, silent": {startHAProxy, silent.Addr().String(), 200},
		"caddy, down": {startCaddy, testserver.FreeAddr(t), 200}, "caddy, silent": {startCaddy, silent.Addr().String(), 200},
		"new caddy, down": {startNewCaddy, testserver.FreeAddr(t), 200}, "new caddy, silent": {startNewCaddy, silent.Addr().String(), 200},
	} {
		t.Run(name, func(t *testing.T) {
			_, body := visit{url: c.start(t, c.agent, startService(t)), body: "order"}.expect(t, c.status)
			if (body == "order") != (c.status == 200) {
				t.Errorf("got %q", body)
			}
		})
	}
}

func TestNginxChargesOnceAndKeepsItsOwn403(t *testing.T) {
	files := t.TempDir()
	if err := os.WriteFile(filepath.Join(files, "index.html"), []byte("home"), 0o600); err != nil {
		t.Fatal(err)
	}
	front := patient(startNginx)(t, start(t, "--config.file="+testkit.File(t, gatewayPolicies)).addr(), startService(t), "location / {", `
		location /static/ { alias `+files+`/; index index.html; }
		location /app/ { try_files /absent /static/; }
		location /private { deny all; }
		location /upload { client_max_body_size 10m; proxy_pass http://`+startService(t)+`; }
		location / {`)
	if header, _ := (visit{url: front + "/private"}).expect(t, 403); header.Get("Retry-After") != "" {
		t.Errorf("nginx's own 403 has %v", header)
	}
	visit{url: front + "/_flyball", from: "127.0.0.2"}.expect(t, 404)
	visit{url: front + "/upload", from: "127.0.0.2", body: strings.Repeat("x", 2<<20)}.expect(t, 200)
	for range 3 { // each is checked three times
		if _, body := (visit{url: front + "/app/page"}).expect(t, 200); body != "home" {
			t.Errorf("got %q", body)
		}
	}
	visit{url: front + "/app/page"}.expect(t, 429)
}

func TestLocustJudgesTheAdmittedRate(t *testing.T) {
	locust := testserver.Find(t, "locust")
	config := testserver.Rewrite(t, "../../../../examples/gateway/flyball.yaml", t.TempDir(), "rate: 50/s", "rate: 20/s", "burst: 10", "burst: 20")
	front := patient(startNginx)(t, start(t, "--config.file="+config).addr(), startService(t))
	for _, c := range []struct {
		args string
		exit int
		says string
	}{
		{"--run-time=8s --expect-rate=20 --tolerance=0.25", 0, "admitted"},
		{"--run-time=5s --expect-rate=80", 1, "is not within 10% of 80/s"},
	} {
		cmd := exec.CommandContext(t.Context(), locust, append(strings.Fields(c.args),
			"-f", "../../../../examples/locust/locustfile.py", "--headless", "--only-summary", "--users=10", "--spawn-rate=10", "--host="+front)...)
		cmd.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.exit || !strings.Contains(string(output), c.says) {
			t.Errorf("%s: %v\n%s", c.args, err, output)
		}
	}
}
