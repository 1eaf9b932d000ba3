package sidecar_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const policies = `
policies:
  - {name: checkout, rate: 2/h, burst: 2, adapt: {cpu: 80%}}
  - {name: per-user, rate: 5/h, burst: 5, key: "header:X-Api-Key", scope: instance}
  - {name: trial, rate: 1/h, mode: shadow}
  - {name: pool, concurrency: 3, scope: instance}
`

type running struct {
	url       string
	log       testkit.Log
	terminate func()
	wait      func() int
}

// start runs the program until it is ready, and expects a clean exit when the test ends.
func start(t *testing.T, args ...string) *running {
	t.Helper()
	ctx, terminate := context.WithCancel(context.Background())
	address, exit := testserver.FreeAddr(t), make(chan int, 1)
	r := &running{url: "http://" + address, terminate: terminate, wait: sync.OnceValue(func() int { return <-exit })}
	go func() {
		exit <- sidecar.New().Run(ctx, append(args, "--web.listen-address="+address, "--spoe.listen-address="+spoeAddr(address)), io.Discard, &r.log)
	}()
	t.Cleanup(func() {
		if terminate(); r.wait() != 0 {
			t.Errorf("exit code %d", r.wait())
		}
		if t.Failed() {
			t.Logf("the agent logged:\n%s", &r.log)
		}
	})
	testserver.Eventually(t, "the agent is ready", testserver.Answers(r.url+"/-/ready"))
	return r
}

// call posts if there is a body.
func call(t *testing.T, url, body string) (status int, header http.Header, answer string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, _ := http.NewRequest(method, url, strings.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return 0, nil, ""
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header, string(data)
}

func TestBadStart(t *testing.T) {
	config := "--config.file=" + testkit.File(t, policies)
	const proxy = " --proxy.listen-address=127.0.0.1:0 --proxy.upstream="
	upstream := "http://" + testserver.FreeAddr(t)
	for _, c := range []struct {
		args string
		exit int
		says string
	}{
		{"--log.level=info", 2, "--config.file"},
		{"--config.file=absent.yaml", 1, "absent.yaml"},
		{config + " --proxy.policy=checkout", 2, "--proxy.upstream"},
		{config + proxy + upstream, 2, "--proxy.policy"},
		{config + proxy + "localhost:8080 --proxy.policy=checkout", 2, "URL"},
		{config + proxy + upstream + " --proxy.policy=checkout --proxy.trusted-proxies=lan", 2, `"lan"`},
		{config + proxy + upstream + " --proxy.policy=checkout --proxy.cert-file=a --proxy.key-file=b", 1, "--proxy.cert-file"},
		{config + proxy + upstream + " --proxy.policy=chekout", 1, "checkout"},
		{config + proxy + upstream + " --proxy.routes-file=" + testkit.File(t, "{version: 1, routes: [{policies: [per_user]}]}"), 1, "per-user"},
	} {
		var stderr testkit.Log
		exit := sidecar.New().Run(t.Context(), strings.Fields(c.args+" --web.listen-address=127.0.0.1:0"), io.Discard, &stderr)
		if exit != c.exit || !stderr.Has(c.says) {
			t.Errorf("%s: exit %d, %s", c.args, exit, &stderr)
		}
	}
}

func TestServesWhileEtcdIsDown(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	etcd := testserver.StartEtcd(t)
	etcd.Stop()
	front := testserver.FreeAddr(t)
	r := start(t, "--etcd.endpoints="+etcd.Addr, "--config.file="+testkit.File(t, policies),
		"--proxy.listen-address="+front, "--proxy.upstream="+upstream.URL, "--proxy.policy=checkout,misspelt")
	for i, want := range []int{200, 200, 429} {
		if status, _, _ := call(t, "http://"+front, ""); status != want {
			t.Errorf("request %d: %d, want %d", i, status, want)
		}
	}
	testserver.Eventually(t, "the missing policy is logged", func() bool { return r.log.Has(`and the controller" policy=misspelt`) })
	_, _, metrics := call(t, r.url+"/metrics", "")
	if !strings.Contains(metrics, `flyball_requests_admitted_total{policy="checkout"} 2`) || strings.Contains(metrics, "flyball_cpu_busy") {
		t.Errorf("want two admissions and no CPU signal in:\n%s", metrics)
	}
}

func TestDrains(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		fmt.Fprint(w, "finished")
	}))
	defer upstream.Close()
	front := testserver.FreeAddr(t)
	r := start(t, "--config.file="+testkit.File(t, policies), "--proxy.listen-address="+front, "--proxy.upstream="+upstream.URL, "--proxy.policy=pool")
	var client sync.WaitGroup
	client.Go(func() {
		if _, _, body := call(t, "http://"+front, ""); body != "finished" {
			t.Errorf("got %q", body)
		}
	})
	<-arrived
	r.terminate()
	testserver.Eventually(t, "the proxy stops accepting", func() bool { return !testserver.Listens(front)() })
	if status, _, _ := call(t, r.url+"/v1/check?policy=checkout", ""); status != 200 {
		t.Errorf("a check while draining: %d", status)
	}
	testserver.Eventually(t, "the agent is unready", func() bool { return !testserver.Answers(r.url + "/-/ready")() })
	close(release)
	client.Wait()
}
