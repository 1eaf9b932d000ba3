package loop

import (
	"context"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const backlogPolicy = `
policies:
  - {name: orders, rate: 100/s, adapt: {min_rate: 90/s, signals: [{name: backlog, query: jobs, target: 10}]}}
`

// dial is a Reader whose every signal has the value that a test sets.
type dial struct {
	value atomic.Pointer[float64]
	hung  atomic.Bool
}

func (d *dial) Read(ctx context.Context, policies []policy.Policy) map[string]map[string]adaptive.Reading {
	if d.hung.Load() {
		<-ctx.Done()
	}
	readings := map[string]map[string]adaptive.Reading{}
	for _, p := range policies {
		readings[p.Name] = map[string]adaptive.Reading{"backlog": {Value: *d.value.Load(), Interval: time.Second}}
	}
	return readings
}

type fixture struct {
	t     *testing.T
	etcd  *testserver.Etcd
	store *etcdstore.Store
	file  string
	dial  dial
	log   slog.Handler
}

func newFixture(t *testing.T, policies string) *fixture {
	t.Parallel()
	f := &fixture{t: t, etcd: testserver.StartEtcd(t), file: filepath.Join(t.TempDir(), "flyball.yaml"), log: slog.DiscardHandler}
	f.store = get(etcdstore.New(etcdstore.Config{Endpoints: []string{f.etcd.Addr}}))(t)
	t.Cleanup(f.store.Close)
	f.dial.value.Store(new(1.0))
	f.write(policies)
	return f
}

func get[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (f *fixture) write(policies string) {
	if err := os.WriteFile(f.file, []byte(policies), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) start(signals Reader) *Controller {
	c := get(Start(Config{
		Files: []string{f.file}, Store: f.store, Signals: signals, ID: "test",
		Registerer: prometheus.NewPedanticRegistry(), Log: slog.New(f.log),
	}))(f.t)
	f.t.Cleanup(c.Close)
	return c
}

// startThrottled returns once the policy's limit has been cut to its min_rate.
func (f *fixture) startThrottled() *Controller {
	f.report(wire.Load{Offered: 200, Admitted: 100, Throttled: 100})
	f.dial.value.Store(new(50.0))
	c := f.start(&f.dial)
	f.await("a cut", func(p PolicyStatus) bool { return p.Rate == 90 })
	return c
}

func (f *fixture) report(load wire.Load) {
	registration := f.store.Register("agent", func(wire.Report, int64) {})
	f.t.Cleanup(registration.Close)
	registration.Report(wire.Report{Loads: map[string]wire.Load{"orders": load}})
}

// await waits for etcd to show the first policy in some state.
func (f *fixture) await(what string, done func(PolicyStatus) bool) (p PolicyStatus) {
	f.t.Helper()
	testserver.Eventually(f.t, what, func() bool {
		status, _ := ReadStatus(f.t.Context(), f.store) // a busy etcd may time out
		if len(status.Policies) == 0 {
			return false
		}
		p = status.Policies[0]
		return done(p)
	})
	return p
}

func awaitReading(t *testing.T, c *Controller, want float64) {
	t.Helper()
	testserver.Eventually(t, "the reading", func() bool {
		reading := c.Status().Policies[0].Signals[0].Reading
		return reading != nil && *reading == want
	})
}

func api(c *Controller) string {
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	c.Routes(mux)
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/v1/policies", nil))
	return w.Body.String()
}

func TestReloadKeepsTheLimitOfAnEditedPolicyAndRemovesTheRest(t *testing.T) {
	f := newFixture(t, backlogPolicy+"  - {name: search, rate: 5/s}")
	c := f.startThrottled()
	f.dial.value.Store(new(math.NaN())) // so that nothing else moves the limit
	f.await("no data", func(p PolicyStatus) bool { return p.Decision.Reason == reason.NoData })

	f.write(strings.Replace(backlogPolicy, "min_rate: 90/s", "min_rate: 20/s", 1))
	if err := c.Reload(); err != nil {
		t.Fatal(err)
	}
	if p := f.await("the edit", func(p PolicyStatus) bool { return p.MinRate == 20 }); p.Rate == 100 {
		t.Error("the edit undid the cut")
	}
	testserver.Eventually(t, "search to go", func() bool {
		return len(f.settings()) == 1 && len(get(f.store.Decisions(t.Context()))(t)) == 1
	})

	f.write("policies: [{name: orders}]")
	if err := c.Reload(); err == nil {
		t.Error("a bad file was accepted")
	}
	if !c.Status().FileRefused {
		t.Error("the status does not show the refusal")
	}
}

func TestEtcdShowsARefusedFileUntilItIsFixedOrItsLeaderGoes(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	c := f.start(&f.dial)
	awaitRefused := func(want bool) {
		t.Helper()
		testserver.Eventually(t, "the file's state", func() bool {
			status, err := ReadStatus(t.Context(), f.store)
			return err == nil && status.FileRefused == want
		})
	}
	f.write("policies: [")
	awaitRefused(true)
	f.write(backlogPolicy)
	awaitRefused(false)
	f.write("policies: [")
	awaitRefused(true)
	c.Close()
	awaitRefused(false)
}

func TestHungReaderAgesItsReadingsAndNeverStopsTheCensus(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	c := f.start(&f.dial)
	f.await("a healthy decision", func(p PolicyStatus) bool { return p.Decision.Reason == reason.Steady })
	f.dial.hung.Store(true)
	testserver.Eventually(t, "the reading to age", func() bool {
		signal := c.Status().Policies[0].Signals[0]
		return signal.Age > 2 || strings.Contains(signal.Missing, "stale")
	})
	f.report(wire.Load{Offered: 7, Admitted: 7})
	testserver.Eventually(t, "the census", func() bool { return f.settings()["orders"].Census.Demand == 7 })
}

func TestEditedQueryDoesNotInheritAReading(t *testing.T) {
	p := get(policy.Parse("", []byte(backlogPolicy)))(t)[0]
	source := new(dial)
	source.value.Store(new(3.0))
	s := &sampler{reader: source}
	s.read(t.Context(), map[string]*wire.Setting{p.Name: new(wire.Start(p))})
	if r := s.latest().readings(&p, time.Now().Add(time.Minute))["backlog"]; r.Value != 3 || r.Age < time.Minute {
		t.Errorf("a minute later the reading is %+v", r)
	}
	p.Adapt.Signals[0].Query = "other_jobs"
	if r := s.latest().readings(&p, time.Now())["backlog"]; r.Missing == "" {
		t.Errorf("the new query has the reading %+v", r)
	}
}

func TestChangingReadingsAloneWriteNothing(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	c := f.start(&f.dial)
	f.await("a healthy decision", func(p PolicyStatus) bool { return p.Decision.Reason == reason.Steady })
	testserver.Eventually(t, "the controller to see its writes", func() bool {
		return c.stored.All()["orders"].Reason == reason.Steady && len(c.History("orders", 0)) > 0
	})
	revision := func() int64 { return get(f.etcd.Client().Get(t.Context(), "any"))(t).Header.Revision }
	before := revision()
	for _, value := range []float64{2, 3, 4} {
		f.dial.value.Store(&value)
		awaitReading(t, c, value)
	}
	if writes := revision() - before; writes != 0 {
		t.Errorf("%d writes", writes)
	}
}

func TestStandbyReportsTheLeadersDecisionAndNoPolicyMetrics(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	leader := f.startThrottled()
	standby := f.start(&f.dial)
	testserver.Eventually(t, "the standby to catch up", func() bool {
		status := standby.Status()
		p := status.Policies[0]
		return status.Role == roleStandby && status.Controller && p.Rate == 90 && p.Agents == 1 && p.Decision.Signal == "backlog"
	})
	const name = "flyball_controller_rate_limit"
	if l, s := testutil.CollectAndCount(leader.metrics, name), testutil.CollectAndCount(standby.metrics, name); l != 1 || s != 0 {
		t.Errorf("the leader has %d series of %s and the standby %d", l, name, s)
	}
	if problems := get(testutil.CollectAndLint(leader.metrics))(t); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestPinIsTheRateInForceAndPausesTheLaw(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	c := f.start(&f.dial)
	pin := wire.Override{Pin: policy.Rate{Count: 120, Period: time.Minute}, Expires: time.Now().Add(time.Hour), Why: "drill"}
	if _, err := f.store.Apply(t.Context(), etcdstore.Change{Policy: "orders", Override: pin}); err != nil {
		t.Fatal(err)
	}
	f.await("the law to pause", func(p PolicyStatus) bool { return p.Decision.Reason == reason.Overridden })
	testserver.Eventually(t, "the API to show the pin", func() bool {
		p := c.Status().Policies[0]
		return p.Rate == 2 && p.Overrides[0].Why == "drill" && p.Decision.Rate == 100
	})
}

func TestAPIHidesExceptionKeysAndSurvivesNaN(t *testing.T) {
	f := newFixture(t, backlogPolicy+"  - {name: users, rate: 5/s, key: 'header:X-Api-Key', scope: instance, exceptions: [{key: s3cret, exempt: true}]}")
	f.dial.value.Store(new(math.NaN()))
	c := f.start(&f.dial)
	testserver.Eventually(t, "the NaN to show", func() bool { return strings.Contains(api(c), `"missing": "not a finite number"`) })
	if body := api(c); strings.Contains(body, "s3cret") || !strings.Contains(body, `"name": "users"`) {
		t.Error(body)
	}
}

func TestObjectivesWithNoSourceOfSignalsSaySo(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.start(nil)
	p := f.await("a decision", func(p PolicyStatus) bool { return p.Decision.Reason == reason.NoData })
	if !strings.Contains(p.Decision.Text, "--prometheus.url") {
		t.Error(p.Decision.Text)
	}
}

func TestGarbledAndOrphanedDecisionsAreRepaired(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 1/s}]")
	f.etcd.Ctl("put", "/flyball/decisions/orders", `{"version":99,"reason":"fixed","rate":1}`)
	f.etcd.Ctl("put", "/flyball/decisions/gone", "junk")
	f.start(nil)
	f.await("a readable decision", func(p PolicyStatus) bool { return p.Decision.Text != "" })
	testserver.Eventually(t, "the orphan to go", func() bool { return len(get(f.store.Decisions(t.Context()))(t)) == 1 })
}

func TestTheFirstDecisionKnowsOfAShadow(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.apply(shadow(wire.All, time.Hour))
	f.etcd.Ctl("put", etcdstore.DefaultPrefix+wire.SettingsDir+"bad", "garbage")
	var first atomic.Value
	f.log = slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case "source": // the watcher is naming the bad value, so this holds up its first snapshot
			time.Sleep(time.Second)
		case "reason":
			first.CompareAndSwap(nil, a.Value.String())
		}
		return a
	}})
	f.start(&f.dial)
	testserver.Eventually(t, "a decision", func() bool { return first.Load() != nil })
	if first.Load() != string(reason.Overridden) {
		t.Errorf("the first reason was %v", first.Load())
	}
}

// settings are those in etcd, or none while it does not answer.
func (f *fixture) settings() map[string]wire.Setting {
	settings := map[string]wire.Setting{}
	if snapshot, err := f.store.Snapshot(f.t.Context()); err == nil {
		for name, setting := range snapshot.Settings {
			settings[name] = *setting
		}
	}
	return settings
}
