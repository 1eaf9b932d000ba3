package check

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

const policies = `
policies:
  - {name: checkout, rate: 2/h, burst: 2, adapt: {cpu: 80%}}
  - {name: per-user, rate: 5/h, burst: 5, key: "header:X-Api-Key", scope: instance}
  - {name: trial, rate: 1/h, mode: shadow}
  - {name: pool, concurrency: 3, scope: instance}
`

func checkMux(t testing.TB, policies string) *http.ServeMux {
	return loggingMux(t, policies, slog.New(slog.DiscardHandler))
}

func loggingMux(t testing.TB, policies string, log *slog.Logger) *http.ServeMux {
	parsed, err := policy.Parse("test", []byte(policies))
	if err != nil {
		t.Fatal(err)
	}
	a, err := agent.New(t.Context(), agent.Config{Policies: parsed, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	mux := http.NewServeMux()
	Mount(mux, a, permits.NewKeeper(log), log)
	return mux
}

func TestOnlyACheckWarnsOfWhatItCannotEnforce(t *testing.T) {
	for path, want := range map[string]bool{"/v1/usage": false, "/v1/check": true} {
		var log testkit.Log
		mux := loggingMux(t, "policies: [{name: p, rate: 9/s, cost: llm_tokens}]", slog.New(slog.NewTextHandler(&log, nil)))
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path+"?policy=p", nil))
		if log.Has("never sees an answer") != want {
			t.Errorf("%s logged %q", path, &log)
		}
	}
}

func FuzzCheck(f *testing.F) {
	mux := checkMux(f, policies)
	f.Add("policy=per-user&policy=pool&key=k&cost=1e-300", "")
	f.Add("", `{"checks": [{"policy": "trial", "cost": 1e15, "tenant": "t", "priority": "low"}]}`)
	f.Add("permit=00&cost=0&drop=true", "")
	f.Fuzz(func(t *testing.T, query, body string) {
		for _, path := range []string{"/v1/check", "/v1/acquire", "/v1/first-token", "/v1/done"} {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
			r.URL.RawQuery = query
			if mux.ServeHTTP(w, r); w.Code >= 500 || !json.Valid(w.Body.Bytes()) {
				t.Errorf("%s: %d %s", path, w.Code, w.Body)
			}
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

func TestCheckMemoryIsFlatPastMaxKeys(t *testing.T) {
	testkit.Slow(t)
	// Keys that are throttled are kept, and the others are evicted.
	mux := checkMux(t, `
policies:
  - {name: kept, rate: 1/h, key: caller, scope: instance, max_keys: 10000}
  - {name: evicted, rate: 1/h, burst: 1000, key: caller, scope: instance, max_keys: 10000}
`)
	r, keys := httptest.NewRequest(http.MethodGet, "/v1/check", nil), 0
	heapAfter := func(more int) int64 {
		for range more {
			keys++
			r.URL.RawQuery = "policy=" + [...]string{"kept", "evicted"}[keys%2] + "&key=user-" + strconv.Itoa(keys)
			w := httptest.ResponseRecorder{}
			if mux.ServeHTTP(&w, r); w.Code != 200 && w.Code != 429 {
				t.Fatalf("status %d", w.Code)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	full := heapAfter(50_000)
	growth := heapAfter(1_000_000) - full
	if t.Logf("the heap grew by %d bytes", growth); growth > 1<<20 {
		t.Error("that is over a byte a key")
	}
}
