package sidecar

import (
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"runtime"
	"strconv"
	"testing"
	"weak"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

func TestChargeLogIsBounded(t *testing.T) {
	const charges = rememberedCharges*3 + 1
	c := newChargeLog()
	for i := range charges {
		c.add(strconv.Itoa(i), "p")
	}
	if size := len(c.recent) + len(c.older); size > 2*rememberedCharges || c.has("0", "p") {
		t.Errorf("it holds %d charges", size)
	}
	if !c.has(strconv.Itoa(charges-rememberedCharges), "p") {
		t.Error("it forgot a charge too soon")
	}
}

// FuzzAuthURI checks that no URI changes what Envoy's configuration asks for.
func FuzzAuthURI(f *testing.F) {
	f.Add("/a?policy=other&cost=0.1&uri=/b", "192.0.2.1")
	f.Fuzz(func(t *testing.T, uri, chain string) {
		r := &http.Request{
			Method: http.MethodGet, URL: &url.URL{RawQuery: "policy=p&uri=/" + uri}, Header: http.Header{"X-Forwarded-For": {chain, "192.0.2.9"}},
		}
		q, err := gateway{uriInQuery: true}.read(r, false)
		if err != nil || q.original.RemoteAddr != "192.0.2.9" || !reflect.DeepEqual(q, question{original: q.original, policies: []string{"p"}}) {
			t.Errorf("%+v, %v", q, err)
		}
	})
}

func TestAPlainQueryIsReadWithoutAllocating(t *testing.T) {
	allocations := testing.AllocsPerRun(100, func() {
		if _, fault := parseQuery("policy=a&policy=b&key=k&priority=high&tenant=t", make([]check, 0, usualChecks)); fault != nil {
			t.Error(fault.Message)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestAWarningDoesNotKeepARemovedLimiter(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	a, err := agent.New(t.Context(), agent.Config{
		Policies: []policy.Policy{{Name: "p", Concurrency: 1}}, Registerer: prometheus.NewRegistry(), Logger: log,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	way := &wayIn{log: log}
	l, _ := a.Lookup("p")
	way.note(l)
	removed := weak.Make(l)
	a.RemovePolicies("p")
	runtime.GC()
	if removed.Value() != nil || way.count.Load() != 1 {
		t.Errorf("after %d warnings, the limiter is kept: %t", way.count.Load(), removed.Value() != nil)
	}
}
