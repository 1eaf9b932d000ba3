package why_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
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
`

// fleet is two agents that use every policy.
type fleet struct {
	t      *testing.T
	store  *etcdstore.Store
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
	f := &fleet{t: t, store: store}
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
