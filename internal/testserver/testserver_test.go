package testserver_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
)

func TestServerDiesWithTheTestBinary(t *testing.T) {
	t.Parallel()
	if os.Getenv("TESTSERVER_CHILD") != "" {
		etcd := testserver.StartEtcd(t)
		fmt.Println(etcd.Addr)
		if os.Getenv("TESTSERVER_CHILD") == "frozen" {
			etcd.Freeze()
		}
		os.Exit(0) // runs no cleanup
	}
	testserver.Find(t, "etcd")
	for _, state := range []string{"running", "frozen"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "TESTSERVER_CHILD="+state, "TMPDIR="+t.TempDir())
		output, _ := child.Output() // exiting within a test counts as a failure
		addr, _, _ := strings.Cut(string(output), "\n")
		if !strings.HasPrefix(addr, "127.0.0.1:") {
			t.Fatalf("the child printed %q", output)
		}
		testserver.Eventually(t, "the "+state+" server to die", func() bool { return !testserver.Listens(addr)() })
	}
}

func TestPrometheusScrapesAndCanBeFrozen(t *testing.T) {
	t.Parallel()
	scraped := make(chan struct{}, 1)
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		select {
		case scraped <- struct{}{}:
		default:
		}
	}))
	t.Cleanup(target.Close)
	prometheus := testserver.StartPrometheus(t, []string{target.Listener.Addr().String()}, 100*time.Millisecond)
	testserver.Eventually(t, "a scrape", func() bool { return len(scraped) > 0 })

	ready := testserver.Answers(prometheus.URL + "/-/ready")
	prometheus.Freeze()
	testserver.Eventually(t, "silence", func() bool { return !ready() })
	prometheus.Thaw()
	testserver.Eventually(t, "an answer", ready)
}

func TestRetargetLeavesOpenConnectionsAlone(t *testing.T) {
	t.Parallel()
	serve := func(name string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Name", name) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	a, b := serve("a"), serve("b")
	proxy := testserver.StartProxy(t, a)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", proxy.Addr)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	ask := func(conn net.Conn) string {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return "-"
		}
		defer response.Body.Close()
		return response.Header.Get("Name")
	}

	old := dial()
	got := ask(old)
	proxy.Retarget(b)
	got += ask(old) + ask(dial())
	proxy.Cut()
	if got += ask(old); got != "aab-" {
		t.Errorf("answered by %q", got)
	}
}

func TestDelayHoldsRepliesBack(t *testing.T) {
	t.Parallel()
	const delay = 50 * time.Millisecond
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	proxy := testserver.StartProxy(t, server.Listener.Addr().String())
	proxy.Delay(func() time.Duration { return delay })
	began := time.Now()
	response, err := http.Get("http://" + proxy.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if took := time.Since(began); took < delay || response.StatusCode != http.StatusNotFound {
		t.Errorf("got %s after %v", response.Status, took)
	}
}
