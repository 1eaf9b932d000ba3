package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// listed gives the names of the overview's policies, in order.
func listed(body string) string {
	var names []string
	for _, match := range regexp.MustCompile(`id="policy-([^"]+)"`).FindAllStringSubmatch(body, -1) {
		names = append(names, match[1])
	}
	return strings.Join(names, " ")
}

func TestOverviewPutsTheWorstFirst(t *testing.T) {
	t.Parallel()
	f := newShop(t)
	mux := f.start(http.NewServeMux())
	f.pin("per-user")
	await(t, mux, "/", "At min_rate, 90/s", "holds the limit at 700/s", "4 at once")
	for target, want := range map[string]string{
		"/":                  "checkout search per-user catalog reports",
		"/?page=99":          "checkout search per-user catalog reports",
		"/?page=-1&q=+CAT":   "catalog",
		"/?state=blind":      "search",
		"/?state=refusing":   "checkout per-user",
		"/?state=overridden": "per-user",
		"/?state=over&q=cat": "",
	} {
		if code, body := get(mux, target); code != http.StatusOK || listed(body) != want {
			t.Errorf("%s: got %d and %q, want %q", target, code, listed(body), want)
		}
	}
}

func TestTextStaysTextAndSecretsStayOut(t *testing.T) {
	t.Parallel()
	f := newShop(t)
	mux := f.start(http.NewServeMux())
	f.pin("per-user")
	escaped := url.QueryEscape(markup)
	for _, target := range []string{"/", "/?policy=search", "/?policy=per-user&last=" + escaped, "/?q=" + escaped, "/?policy=" + escaped} {
		if body := await(t, mux, target, html.EscapeString(markup)); strings.Contains(body, "<img") || strings.Contains(body, secret) {
			t.Errorf("%s gave\n%s", target, body)
		}
	}
	if code, _ := get(mux, "/?policy=nothing"); code != http.StatusNotFound {
		t.Errorf("got %d for an unknown policy", code)
	}
	w := httptest.NewRecorder()
	if mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil)); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("got %d for a POST", w.Code)
	}
}

func TestPolicyPageFollowsARealAgent(t *testing.T) {
	t.Parallel()
	f := newShop(t) // whose three agents never acknowledge anything
	mux := f.start(http.NewServeMux())
	f.refuse("per-user", "key-of-a-greedy-user-42")
	f.pin("per-user")
	_, err := f.store.Apply(t.Context(), etcdstore.Change{Policy: "catalog", Override: wire.Override{Shadow: true, Expires: time.Now().Add(time.Hour)}})
	testkit.Must(t, err)
	body := await(t, mux, "/?policy=per-user", "Pinned at 700/s.", "Overrides and edits", "3 behind", ">Current<", wire.MaskKey("key-of-a-greedy-user-42"))
	if strings.Contains(body, "greedy") || strings.Index(body, ">Current<") < strings.LastIndex(body, ">Behind<") {
		t.Errorf("want the key masked, and agents that are behind first:\n%s", body)
	}
	await(t, mux, "/?policy=catalog", "In shadow.", "Would refuse", "recommended")
	_, err = f.store.Apply(t.Context(), etcdstore.Change{Policy: wire.All, Override: wire.Override{Shadow: true, Expires: time.Now().Add(time.Hour), Why: "bad release"}})
	testkit.Must(t, err)
	await(t, mux, "/", "Every policy is in shadow", "bad release")
}

func TestPagesSayWhatTheGuardsAreDoing(t *testing.T) {
	t.Parallel()
	f := newShop(t)
	mux := f.start(http.NewServeMux())
	f.guard(0, "catalog", wire.Guard{State: "calm", Reason: "headroom", Cap: 40, Baseline: policy.Duration(20 * time.Millisecond)})
	await(t, mux, "/?state=healthy", ">1 calm · cap 40 · baseline 20ms")
	f.guard(1, "catalog", wire.Guard{State: "calm", Reason: wire.GuardOutOfReach, Cap: 30, Baseline: policy.Duration(time.Second)})
	f.guard(2, "catalog", wire.Guard{State: "overloaded", Reason: wire.GuardNeighbour, Cap: 3})
	await(t, mux, "/?state=over&q=catalog", "Held for a neighbour", "Out of reach", "1 overloaded, 2 calm · cap 3 to 40 · baseline 20ms to 1s")
	await(t, mux, "/?policy=catalog", "<code>neighbour</code>", "<code>out_of_reach</code>", "Out of reach</span> cap 30, baseline 1s", "Calm</span> cap 40")
}

func TestPagesSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "policies: []")
	leader := f.start(http.NewServeMux())
	await(t, leader, "/", "No policies yet", "leader ·")
	testkit.Must(t, os.WriteFile(f.file, []byte(shop), 0o600))
	standby := f.start(http.NewServeMux())
	await(t, standby, "/?policy=checkout", "This is a standby", "No data yet", "backlog")
	testkit.Must(t, os.WriteFile(f.file, []byte("policies: [{name: a, rat: 1/s}]"), 0o600))
	await(t, standby, "/", "The leader's policy file was refused")
	f.etcd.Stop()
	await(t, leader, "/", "The policy file was refused", "etcd is not answering", "checkout")
}

func TestLimitsAndForecastsReadAsPeopleStateThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shop)
	mux := f.start(http.NewServeMux())
	await(t, mux, "/?policy=per-user", "<b>100/m</b>", "per key, per agent")
	f.console.Close()
	f.console.record(loop.Status{Policies: []loop.PolicyStatus{
		{Name: "api", Rate: 1e6, Agents: 1, Load: wire.Load{Offered: 40, Admitted: 40}, Forecast: new(1250.0)},
	}}, time.Now())
	await(t, mux, "/?policy=api", "1.25k/s forecast", "at the top edge", ">80</text>", "No controller leads")
}

func TestNoRateIsNeverShownAsAFigure(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "policies: [{name: api, scope: instance, adapt: {p99: 200ms}}]")
	f.report(1, func(int) wire.Report {
		return wire.Report{Loads: map[string]wire.Load{"api": {Offered: 45, Admitted: 45}}}
	})
	mux := f.start(http.NewServeMux())
	for _, target := range []string{"/", "/?policy=api"} {
		body := await(t, mux, target, ">No rate<", "45/s", "No rate applies")
		if found := regexp.MustCompile(`\b0/s|Inf|NaN|at once|per agent|limit</`).FindString(body[strings.Index(body, "<main"):]); found != "" {
			t.Errorf("%s has %q", target, found)
		}
	}
	f.pin("api")
	await(t, mux, "/?policy=api", "<b>700/s</b>", "per agent", "limit")
}

func TestRatesShareTheLimitsUnit(t *testing.T) {
	for period, want := range map[time.Duration]string{time.Second: "2/s 0.5/s ", time.Minute: "120/m 30/m ", 24 * time.Hour: "2/s 0.5/s 0.1/s"} {
		s := summary{loop.PolicyStatus{Rate: 8640 / period.Seconds(), Limit: policy.Rate{Count: 8640, Period: period}}}
		if got := s.Per(2) + " " + s.Per(0.5) + " " + s.Restated(); got != want {
			t.Errorf("with a limit of %v: got %q, want %q", s.Limit, got, want)
		}
	}
}

func TestAnExpiredPinReadsAsEnded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shop)
	mux := f.start(http.NewServeMux())
	f.pin("catalog")
	await(t, mux, "/?policy=catalog", ">In force<", "override began")
	pin := wire.Override{Pin: policy.Rate{Count: 5, Period: time.Second}, Expires: time.Now().Add(2 * time.Second)}
	_, err := f.store.Apply(t.Context(), etcdstore.Change{Policy: "catalog", Override: pin})
	testkit.Must(t, err)
	testserver.Eventually(t, "nothing to say that a pin is in force", func() bool {
		_, body := get(mux, "/?policy=catalog")
		return strings.Contains(body, "Ended</span> Pinned at 5/s") && !regexp.MustCompile(`(?i)in force|>Pinned<|pin holds`).MatchString(body)
	})
}

func TestHeadlineNamesWhatRefuses(t *testing.T) {
	s := summary{loop.PolicyStatus{
		Agents: 1, Decision: wire.Decision{Text: "rate"}, Signals: []loop.SignalStatus{{Name: "p99"}},
		Guard: &loop.GuardStatus{Groups: []loop.GuardGroup{{State: "overloaded", Text: "guard"}}},
	}}
	for load, want := range map[wire.Load]string{
		{Offered: 100, Admitted: 50, Throttled: 10}: "guard rate",
		{Offered: 100, Admitted: 50, Throttled: 40}: "rate guard",
		{Offered: 100, Admitted: 100}:               "rate",
	} {
		s.Load = load
		if got := strings.Join(s.Sentences(), " "); got != want {
			t.Errorf("%+v: got %s, want %s", load, got, want)
		}
	}
	if s.Load = (wire.Load{}); s.State() != healthy {
		t.Errorf("with no traffic, and so no p99, the state is %v", s.State())
	}
}

func TestLargeFleetIsPaged(t *testing.T) {
	const policies, agents = 500, 1000
	text := "policies:\n"
	for i := range policies {
		text += fmt.Sprintf("  - {name: p%03d, rate: 5000/s, adapt: {p99: 200ms}}\n", i)
	}
	f := newFixture(t, text)
	f.report(agents, func(agent int) wire.Report {
		loads := map[string]wire.Load{"p000": {Offered: 2, Admitted: 2}}
		for i := range 10 {
			loads[fmt.Sprintf("p%03d", (agent+50*i)%policies)] = wire.Load{Offered: 2, Admitted: 2}
		}
		return wire.Report{Loads: loads}
	})
	mux := f.start(http.NewServeMux())
	await(t, mux, "/", "Agents: 1000")
	c, began := f.console, time.Now()
	c.Close()
	for i := range points { // so that the charts are full
		c.record(c.controller.Status(), began.Add(time.Duration(i)*time.Second))
	}
	t.Logf("recording: %v a tick", time.Since(began)/points)
	for target, text := range map[string]string{
		"/": "1 to 25 of 500", "/?page=20": "476 to 500 of 500", "/?policy=p000&page=2": "26 to 50 of 1000",
	} {
		body, began := await(t, mux, target, text), time.Now()
		const loads = 10
		for range loads {
			get(mux, target)
		}
		if t.Logf("%s: %v, %d kB", target, time.Since(began)/loads, len(body)/1000); strings.Count(body, "<tr") > 3*pageSize {
			t.Errorf("%s has %d rows", target, strings.Count(body, "<tr"))
		}
	}
}

func TestALostAgentIsNeverAllCurrent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shop)
	mux := f.start(http.NewServeMux())
	f.refuse("per-user", "key")
	await(t, mux, "/", "all current")
	f.etcd.Ctl("put", "/flyball/agents/web-9/seen", `{"version":1,"connected":"2027-01-02T03:04:05Z"}`)
	if body := await(t, mux, "/", "1 lost", "Lost touch with web-9."); strings.Contains(body, "all current") {
		t.Error(body)
	}
	f.etcd.Ctl("put", "/flyball/agents/web-8/receipt", `{"version":2,"revision":1,"digest":"1","redis_down":true}`)
	f.etcd.Ctl("put", "/flyball/controllers/spare", `{"version":1,"differs":true}`)
	await(t, mux, "/?policy=per-user", "Lost touch with web-9.", "Redis is down for web-8.", "the file of spare.")
}
