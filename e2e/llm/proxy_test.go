package llm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/flyball/flyball/internal/testserver"
)

// proxy is the built agent.
type proxy struct {
	url, web string
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func startProxy(t *testing.T, upstream, policies string, flags ...string) proxy {
	file, addr, web := filepath.Join(t.TempDir(), "flyball.yaml"), testserver.FreeAddr(t), testserver.FreeAddr(t)
	if err := os.WriteFile(file, []byte("policies: "+policies), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir("../..") // the agent is built in its own module
	program := testserver.Program(t, "agent")
	t.Chdir("e2e/llm")
	flags = append(flags, "--config.file="+file, "--web.listen-address="+web, "--proxy.listen-address="+addr, "--proxy.upstream="+upstream)
	testserver.Start(t, testserver.Answers("http://"+web+"/-/ready"), program, flags...)
	return proxy{"http://" + addr, "http://" + web}
}

// number finds the first group of pattern on a page of the web port.
func (p proxy) number(t *testing.T, path, pattern string) float64 {
	t.Helper()
	resp, err := http.Get(p.web + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, _ := io.ReadAll(resp.Body)
	found := regexp.MustCompile(pattern).FindSubmatch(page)
	if found == nil {
		t.Fatalf("%s has no %s:\n%s", path, pattern, page)
	}
	n, err := strconv.ParseFloat(string(found[1]), 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func (p proxy) awaitIdle(t *testing.T, policy string) {
	t.Helper()
	testserver.Eventually(t, "every request has ended", func() bool {
		return p.number(t, "/metrics", `flyball_in_flight_requests\{policy="`+policy+`"\} (\S+)`) == 0
	})
}
