package why_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/cmd/controller/internal/why"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const policies = `
policies:
  - {name: shared, rate: 3/month, key: caller, scope: redis, plan: caller, plans: {pro: {rate: 5/month}}}
  - {name: own, rate: 3/month, key: caller, scope: instance, plan: caller, plans: {pro: {rate: 5/month}}}
  - {name: narrow, concurrency: 1, scope: instance}
  - {name: guarded, adapt: {p99: 20ms}}
  - {name: queued, concurrency: 1, scope: instance, queue: {size: 1, timeout: 1m}}
  - {name: strict, rate: 3/h, key: caller, scope: redis, fallback: refuse}
  - {name: shut, rate: 0/s, key: ip, scope: instance}
  - {name: web, rate: 3/h, key: bearer, scope: instance}
`

// fleet is two agents that use every policy.
type fleet struct {
	t      *testing.T
	store  *etcdstore.Store
	redis  *testserver.Redis
	agents [2]*agent.Agent
}

func newFleet(t *testing.T) *fleet {
	etcd, redis, log := []string{testserver.StartEtcd(t).Addr}, testserver.StartRedis(t), slog.New(slog.DiscardHandler)
	store, err := etcdstore.New(etcdstore.Config{Endpoints: etcd, Logger: log})
	testkit.Must(t, err)
	t.Cleanup(store.Close)
	parsed, err := policy.Parse("test.yaml", []byte(policies))
	testkit.Must(t, err)
	var settings []wire.Setting
	for _, p := range parsed {
		settings = append(settings, wire.Start(p))
	}
	term, err := store.Campaign(t.Context(), "test")
	testkit.Must(t, err)
	_, err = term.Publish(t.Context(), settings)
	testkit.Must(t, err)
	f := &fleet{t: t, store: store, redis: redis}
	for i := range f.agents {
		client, err := redislimit.New(t.Context(), redislimit.Config{URL: redis.URL, Timeout: time.Minute, Logger: log})
		testkit.Must(t, err)
		t.Cleanup(func() { client.Close() })
		a, err := agent.New(t.Context(), agent.Config{Etcd: etcd, Redis: client, StartTimeout: time.Minute, Logger: log, Registerer: prometheus.NewRegistry()})
		testkit.Must(t, err)
		t.Cleanup(func() { a.Close() })
		for _, p := range parsed {
			a.Limiter(p.Name)
		}
		f.agents[i] = a
	}
	testserver.Eventually(t, "both agents to report", func() bool {
		agents, _ := loop.AwaitAgents(t.Context(), store, 0)
		return len(agents) == 2 && len(loop.Behind(agents)) == 0 && min(agents[0].Policies, agents[1].Policies) == len(parsed)
	})
	return f
}

func (f *fleet) ask(q why.Query) []why.Standing {
	f.t.Helper()
	q.Wait = time.Minute
	report, err := why.Ask(f.t.Context(), f.store, q)
	if err != nil || report.Answered != len(f.agents) {
		f.t.Fatalf("%+v, %v", report, err)
	}
	return report.Policies
}

func (f *fleet) want(q why.Query, reason, text string) {
	f.t.Helper()
	s := f.ask(q)[0]
	if s.Lately {
		s.Reason += " lately"
	}
	if s.Reason != reason || !strings.Contains(strings.Join(s.Text, " "), text) {
		f.t.Errorf("%+v gave %+v; want %q and %q", q, s, reason, text)
	}
}

func (f *fleet) change(name string, o wire.Override, end bool) {
	f.t.Helper()
	o.SetKey(name, "ann")
	o.Expires = time.Now().Add(time.Hour)
	_, err := f.store.Apply(f.t.Context(), etcdstore.Change{Policy: name, Override: o, End: end})
	testkit.Must(f.t, err)
	_, err = loop.AwaitAgents(f.t.Context(), f.store, time.Minute)
	testkit.Must(f.t, err)
}

func TestWhyFollowsAKeyInMemoryAndInRedis(t *testing.T) {
	f := newFleet(t)
	for _, name := range []string{"shared", "own"} {
		spend := func(want int) {
			t.Helper()
			admitted := 0
			for range 10 {
				if !f.agents[0].Limiter(name).Check(agent.Request{Key: "ann", Plan: "pro"}).Refused() {
					admitted++
				}
			}
			if admitted != want {
				t.Errorf("%s admitted %d, want %d", name, admitted, want)
			}
		}
		q, pin := why.Query{Policy: name, Key: "ann"}, wire.Override{Pin: policy.Rate{Count: 8, Period: policy.Month}}
		f.want(q, "", "3 of 3 left under the policy's own limit")
		spend(5)
		f.want(q, "rate", "0 of 5 left under plan pro; 5 used")
		f.change(name, pin, false)
		f.want(q, "rate lately", "3 of 8 left under an operator's pin; 5 used")
		spend(3)
		f.change(name, wire.Override{Block: true}, false)
		f.want(q, "blocked", "operator")
		f.change(name, wire.Override{Block: true}, true)
		f.change(name, pin, true)
		spend(0)
		q.Plan = "pro"
		f.want(q, "rate", "0 of 5 left under plan pro; 8 used")
	}

	l := f.agents[1].Limiter("narrow")
	permit, err := l.Acquire(t.Context(), agent.Request{})
	testkit.Must(t, err)
	defer permit.Done()
	_, _ = l.Acquire(t.Context(), agent.Request{Priority: agent.Low})
	f.want(why.Query{Policy: "narrow"}, "concurrency lately", "at low priority")
	if all := f.ask(why.Query{Key: "ann"}); len(all) != 3 {
		t.Errorf("ann has %+v", all)
	}
	if all := f.ask(why.Query{Key: "bob"}); len(all) != 1 || all[0].Policy != "narrow" {
		t.Errorf("bob has %+v", all)
	}
}

func TestWhyNamesEachOtherReason(t *testing.T) {
	f := newFleet(t)
	f.want(why.Query{Policy: "shut", Key: "192.0.2.1"}, "rate", "The rate is zero. Nothing is allowed under the policy's own limit.")

	guarded := f.agents[0].Limiter("guarded")
	testserver.Eventually(t, "requests that never end to fill the guard", func() bool {
		_, _ = guarded.Acquire(t.Context(), agent.Request{}) // after a pause, one is let in anyway
		_, err := guarded.Acquire(t.Context(), agent.Request{})
		return err != nil
	})
	f.want(why.Query{Policy: "guarded"}, "overload lately", "The service was overloaded")

	queued := f.agents[0].Limiter("queued")
	permit, err := queued.Acquire(t.Context(), agent.Request{})
	testkit.Must(t, err)
	defer permit.Done()
	waiting, giveUp := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	waiter.Go(func() { _, _ = queued.Acquire(waiting, agent.Request{}) })
	testserver.Eventually(t, "the queue to fill", func() bool { return queued.Stats().Queued == 1 })
	_, _ = queued.Acquire(t.Context(), agent.Request{})
	f.want(why.Query{Policy: "queued"}, "queue_full lately", "queue was full")
	giveUp()
	waiter.Wait()
	f.want(why.Query{Policy: "queued"}, "queue_timeout lately", "its client gave up")

	f.redis.Stop()
	f.agents[0].Limiter("strict").AllowKey("ann")
	f.want(why.Query{Policy: "strict", Key: "ann"}, "unavailable lately", "fallback is to refuse")
	f.want(why.Query{Policy: "shared", Key: "ann"}, "", "Redis is not answering")
}

func TestOnlyAPinnedKeyIsToldOfItsPin(t *testing.T) {
	f := newFleet(t)
	f.change("web", wire.Override{Pin: policy.Rate{Count: 8, Period: time.Hour}}, false)
	for _, order := range [][]string{{"ann", "bob"}, {"bob", "ann"}} {
		h := httplimit.Handler(f.agents[0].Limiter("web"), http.NotFoundHandler())
		for _, key := range order {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set("Authorization", "Bearer "+key)
			h.ServeHTTP(w, r)
			want := map[string]string{"ann": `"web";q=8;w=3600`, "bob": `"web";q=3;w=3600`}[key]
			if got := w.Header().Get("RateLimit-Policy"); got != want {
				t.Errorf("%s, of %v, is told %s; want %s", key, order, got, want)
			}
		}
	}
}
