package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	markup = `"><img src=x onerror=alert(1)>`
	secret = "sk-live-0123456789"

	shop = `policies:
  - {name: catalog, rate: 900/s, adapt: {p99: 200ms}}
  - {name: checkout, rate: 100/s, adapt: {min_rate: 90/s, p99: 200ms, signals: [{name: backlog, query: jobs, target: 10}]}}
  - {name: per-user, rate: 100/m, key: "header:X-Api-Key", scope: instance, exceptions: [{key: ` + secret + `, rate: 5/s}]}
  - {name: reports, concurrency: 4}
  - {name: search, rate: 50/s, adapt: {cpu: 80%}}
`
)

// readings has a healthy p99, a backlog over any target, and no cpu.
type readings struct{}

func (readings) Read(_ context.Context, policies []policy.Policy) map[string]map[string]adaptive.Reading {
	all := map[string]map[string]adaptive.Reading{}
	for _, p := range policies {
		all[p.Name] = map[string]adaptive.Reading{
			"p99": {Value: 0.08, Interval: time.Second}, "backlog": {Value: 70, Interval: time.Second}, "cpu": {Missing: "Prometheus said " + markup},
		}
	}
	return all
}

type fixture struct {
	t     *testing.T
	etcd  *testserver.Etcd
	store *etcdstore.Store
	file  string
	// console is the last one started.
	console *Console
}

func newFixture(t *testing.T, policies string) *fixture {
	f := &fixture{t: t, etcd: testserver.StartEtcd(t), file: filepath.Join(t.TempDir(), "flyball.yaml")}
	var err error
	f.store, err = etcdstore.New(etcdstore.Config{Endpoints: []string{f.etcd.Addr}, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(f.store.Close)
	testkit.Must(t, os.WriteFile(f.file, []byte(policies), 0o600))
	return f
}

// newShop has a policy in most states.
func newShop(t *testing.T) *fixture {
	f := newFixture(t, shop)
	f.report(3, func(int) wire.Report {
		return wire.Report{Loads: map[string]wire.Load{
			"catalog": {Offered: 120, Admitted: 120}, "checkout": {Offered: 100, Admitted: 30, Throttled: 70},
			"per-user": {Offered: 10, Admitted: 9, Throttled: 1}, "search": {Offered: 5, Admitted: 5},
		}}
	})
	return f
}

// report stores the reports of n agents.
func (f *fixture) report(n int, each func(int) wire.Report) {
	var puts []clientv3.Op
	for i := range n {
		value, err := wire.Encode(each(i))
		testkit.Must(f.t, err)
		puts = append(puts, clientv3.OpPut(fmt.Sprintf("%s%sweb-%04d", etcdstore.DefaultPrefix, wire.AgentsDir, i), string(value)))
	}
	for batch := range slices.Chunk(puts, 100) {
		_, err := f.etcd.Client().Txn(f.t.Context()).Then(batch...).Commit()
		testkit.Must(f.t, err)
	}
}

// guard stores the one guard of an agent that report has made.
func (f *fixture) guard(agent int, name string, guard wire.Guard) {
	value, err := wire.Encode(wire.Guards{ByPolicy: map[string]wire.Guard{name: guard}})
	testkit.Must(f.t, err)
	f.etcd.Ctl("put", fmt.Sprintf("%s%sweb-%04d/guards", etcdstore.DefaultPrefix, wire.AgentsDir, agent), string(value))
}

// refuse starts an agent, and asks it for more than the keys are allowed until the test ends.
func (f *fixture) refuse(name string, keys ...string) {
	ctx := f.t.Context()
	a, err := agent.New(ctx, agent.Config{Etcd: []string{f.etcd.Addr}, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(f.t, err)
	f.t.Cleanup(func() { _ = a.Close() })
	var running sync.WaitGroup
	f.t.Cleanup(running.Wait)
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			for i := range 100 {
				a.Limiter(name).AllowKey(keys[i%len(keys)])
			}
		}
	})
}

func (f *fixture) pin(name string) {
	rate, err := policy.ParseRate("700/s")
	testkit.Must(f.t, err)
	_, err = f.store.Apply(f.t.Context(), etcdstore.Change{Policy: name, Override: wire.Override{Pin: rate, Expires: time.Now().Add(time.Hour), By: markup, Why: markup}})
	testkit.Must(f.t, err)
}

// start runs a controller, and gives it a console in mux.
func (f *fixture) start(mux *http.ServeMux) *http.ServeMux {
	c, err := loop.Start(loop.Config{
		Files: []string{f.file}, Store: f.store, Signals: readings{}, ID: "test", Registerer: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	})
	testkit.Must(f.t, err)
	f.t.Cleanup(c.Close)
	f.console = Start(c, mux)
	f.t.Cleanup(f.console.Close)
	return mux
}

func get(h http.Handler, target string) (int, string) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	body, _ := io.ReadAll(w.Body)
	return w.Code, string(body)
}

// await returns the page once it has all of the texts.
func await(t *testing.T, h http.Handler, target string, texts ...string) (body string) {
	t.Helper()
	testserver.Eventually(t, fmt.Sprintf("%q on %s", texts, target), func() bool {
		_, body = get(h, target)
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
	})
	return body
}
