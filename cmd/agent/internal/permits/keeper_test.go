package permits

import (
	"context"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/ends"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

const policies = `
policies:
  - {name: guarded, adapt: {p99: 200ms}}
  - {name: pool, concurrency: 2}
  - {name: line, concurrency: 1, queue: {size: 1, timeout: 1m}}
  - {name: model, adapt: {first_token: 200ms}}
  - {name: small, concurrency: 1, adapt: {first_token: 200ms}}
  - {name: tokens, rate: 1/d, burst: 100, key: caller, scope: instance}
`

const ms = time.Millisecond

var program, gateway = Caller{Via: "acquire"}, Caller{Via: "nginx", Gateway: true}

type rig struct {
	*testing.T
	*Keeper
	agent *agent.Agent
	log   testkit.Log
}

// run gives a test a Keeper, on virtual time.
func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		parsed, err := policy.Parse("test", []byte(policies))
		testkit.Must(t, err)
		r := &rig{T: t}
		log := slog.New(slog.NewTextHandler(&r.log, nil))
		r.agent, err = agent.New(t.Context(), agent.Config{Policies: parsed, Registerer: prometheus.NewRegistry(), Logger: log, NoCPU: true})
		testkit.Must(t, err)
		defer r.agent.Close()
		r.Keeper = NewKeeper(log)
		test(r)
	})
}

func (r *rig) ask(caller Caller, names ...string) Answer {
	var claims []agent.Claim
	for _, name := range names {
		claims = append(claims, agent.Claim{Limiter: r.agent.Limiter(name)})
		if name == "tokens" {
			claims[len(claims)-1].Request.Cost = 10
		}
	}
	return r.Admit(context.Background(), caller, claims)
}

func (r *rig) admit(caller Caller, names ...string) string {
	r.Helper()
	a := r.ask(caller, names...)
	if !a.Admitted || a.Permit == "" {
		r.Fatalf("%v: %+v", names, a)
	}
	return a.Permit
}

// expect checks a policy's requests in flight, and the sum of its latencies.
func (r *rig) expect(name string, inFlight int, latencies time.Duration) {
	r.Helper()
	if s := r.agent.Limiter(name).Stats(); s.InFlight != inFlight || math.Abs(s.Latency.Sum-latencies.Seconds()) > 1e-6 {
		r.Errorf("%s has %d in flight and latencies of %v, want %d and %v", name, s.InFlight, s.Latency.Sum, inFlight, latencies)
	}
}

func (r *rig) expectTokens(want int) {
	r.Helper()
	if got := int(r.agent.Limiter("tokens").Peek(agent.Request{}).Remaining); got != want {
		r.Errorf("%d tokens are left, want %d", got, want)
	}
}

func TestOnlyTheFirstTrueEndCounts(t *testing.T) {
	run(t, func(r *rig) {
		permit, _ := r.admit(program, "pool", "tokens"), r.admit(program, "pool")
		time.Sleep(30 * ms)
		for _, forged := range []string{"", "x", strings.Repeat("0", 32), permit[:31], permit + "00"} {
			if r.End(forged, End{}) || r.FirstToken(forged) {
				r.Errorf("%q is known", forged)
			}
		}
		if r.ask(program, "tokens", "pool").Admitted {
			r.Error("a third was admitted")
		}
		if !r.End(permit, End{Cost: new(25.0)}) || r.End(permit, End{Cost: new(60.0)}) {
			r.Error("want the first end known, and not the second")
		}
		r.expect("pool", 1, 30*ms)
		r.expectTokens(75)
	})
}

func TestALateEndSettlesOnceAndGivesNoLatency(t *testing.T) {
	run(t, func(r *rig) {
		permit := r.admit(program, "guarded", "pool", "tokens")
		time.Sleep(590 * ms)
		r.expect("guarded", 1, 0)
		time.Sleep(40 * ms)
		r.expect("guarded", 0, 0)
		r.expect("pool", 1, 0)
		time.Sleep(30 * time.Second)
		r.expect("pool", 0, 0)
		r.admit(program, "pool")
		r.End(permit, End{Cost: new(25.0)})
		r.End(permit, End{Cost: new(60.0)})
		r.expect("guarded", 0, 0)
		r.expect("pool", 1, 0)
		r.expectTokens(75)
	})
}

func TestAFewOverduePermitsLeaveTheGuardButAreStillTimed(t *testing.T) {
	// The cap of a guard that has seen one request at a time is about five.
	for overdue, room := range map[int]bool{8: true, 20: false} {
		run(t, func(r *rig) {
			for range 200 {
				permit := r.admit(program, "guarded")
				time.Sleep(50 * ms)
				r.End(permit, End{})
			}
			var permits []string
			for range overdue {
				permits = append(permits, r.admit(program, "guarded"))
			}
			time.Sleep(300 * ms)
			a := r.ask(program, "guarded")
			if r.End(a.Permit, End{Untimed: true}); a.Admitted != room {
				r.Errorf("with %d overdue, admitted is %v", overdue, a.Admitted)
			}
			for _, permit := range permits {
				r.End(permit, End{})
			}
			r.expect("guarded", 0, 200*50*ms+time.Duration(overdue)*300*ms)
		})
	}
}

func TestAServiceSlowerThanItsTargetComesToBeMeasured(t *testing.T) {
	run(t, func(r *rig) {
		for range 3 {
			permit := r.admit(program, "guarded")
			time.Sleep(time.Second)
			r.End(permit, End{})
		}
		r.expect("guarded", 0, 2*time.Second)
	})
}

func TestAGatewaysTimeIsTheLatency(t *testing.T) {
	run(t, func(r *rig) {
		slowClient, noAnswer, boast := r.admit(gateway, "guarded"), r.admit(gateway, "guarded"), r.admit(gateway, "guarded")
		time.Sleep(400 * ms)
		r.End(slowClient, End{Latency: new(7 * ms)})
		r.End(noAnswer, End{Untimed: true})
		r.expect("guarded", 1, 7*ms)
		r.End(boast, End{Latency: new(time.Hour)})
		r.expect("guarded", 0, 407*ms)
	})
}

func TestAStreamKeepsItsPlaceOnceItHasBegun(t *testing.T) {
	run(t, func(r *rig) {
		stream, _ := r.admit(program, "model"), r.admit(program, "model")
		time.Sleep(50 * ms)
		r.FirstToken(stream)
		time.Sleep(20 * time.Second)
		r.FirstToken(stream)
		r.expect("model", 1, 50*ms)
		r.End(stream, End{})
		r.expect("model", 0, 50*ms)
		if a := r.ask(gateway, "model"); !a.Admitted || a.Permit != "" {
			r.Errorf("a gateway, which sees no tokens, got %+v", a)
		}
	})
}

func TestALateFirstTokenUnderACapStillCounts(t *testing.T) {
	run(t, func(r *rig) {
		permit := r.admit(program, "small")
		time.Sleep(5 * time.Second)
		r.FirstToken(permit)
		r.expect("small", 1, 600*ms) // it waited in the guard until it expired
		r.End(permit, End{})
		r.expect("small", 0, 600*ms)
	})
}

func TestALongPromptKeepsOthersOut(t *testing.T) {
	for size, room := range map[float64]bool{1000: true, 15_000: false} {
		run(t, func(r *rig) {
			for range 200 {
				permit := r.admit(Caller{Size: 1000}, "model")
				time.Sleep(40 * ms)
				r.FirstToken(permit)
				r.End(permit, End{})
			}
			r.admit(Caller{Size: size}, "model")
			time.Sleep(100 * ms)
			if admitted := r.ask(program, "model").Admitted; admitted != room {
				r.Errorf("behind a prompt of %v, admitted is %v", size, admitted)
			}
		})
	}
}

func TestARefusalSaysWhenToComeBack(t *testing.T) {
	run(t, func(r *rig) {
		for range 10 {
			r.admit(program, "tokens")
		}
		want := r.agent.Limiter("tokens").Check(agent.Request{Cost: 10})
		if got := r.ask(program, "tokens").Verdicts[0]; got.Reset == 0 || got.Reset != want.Reset || got.Wait != want.Wait {
			r.Errorf("got %+v, and a check gets %+v", got, want)
		}
		r.admit(program, "small")
		if got := r.ask(program, "small").Verdicts[0]; got.Wait != unknownWait {
			r.Errorf("with no latency to go by, got %+v", got)
		}
	})
}

func TestHoldAndTheQueue(t *testing.T) {
	run(t, func(r *rig) {
		start := time.Now()
		r.admit(Caller{Via: "acquire", Hold: 45 * time.Second}, "line")
		r.admit(program, "line") // nothing but the timer expires the first
		if waited := time.Since(start); waited < 45*time.Second || waited > 45*time.Second+advanceEvery {
			r.Errorf("waited for %v", waited)
		}
	})
}

func TestFallsBackToTheRateAndReturns(t *testing.T) {
	for caller, within := range map[Caller]time.Duration{program: 61 * time.Second, gateway: 4 * time.Second} {
		run(t, func(r *rig) {
			for start := time.Now(); time.Since(start) < within; time.Sleep(100 * ms) {
				r.ask(caller, "pool")
			}
			var last string
			for range 5 {
				last = r.admit(caller, "pool", "tokens")
			}
			if !r.log.Has("have stopped arriving") || r.log.Has("arriving again") {
				r.Errorf("logged %s", &r.log)
			}
			r.End(last, End{Cost: new(0.0)})
			r.expectTokens(60)
			r.ask(caller, "pool")
			r.ask(caller, "pool")
			if r.ask(caller, "pool").Admitted || !r.log.Has("arriving again") {
				r.Errorf("the cap is not back: %s", &r.log)
			}
		})
	}
}

func TestAHungServiceBehindAGatewayKeepsItsCap(t *testing.T) {
	run(t, func(r *rig) {
		admitted := 0
		for range 1000 {
			if a := r.ask(gateway, "pool"); a.Admitted {
				admitted++
			} else if a.Permit != "" {
				r.End(a.Permit, End{Untimed: true})
			}
			time.Sleep(100 * ms)
		}
		if admitted != 8 { // two for each 30 s that has begun
			r.Errorf("admitted %d in 100 s", admitted)
		}
	})
}

// Whatever is lost or repeated, every place comes back and the table stays within its size.
func TestNothingLeaks(t *testing.T) {
	run(t, func(r *rig) {
		random, key := rand.New(rand.NewPCG(1, 2)), strings.Repeat("k", 64<<10)
		names := []string{"guarded", "pool", "model"}
		permits := []string{""}
		for range 8000 {
			switch permit := permits[random.IntN(len(permits))]; random.IntN(6) {
			case 0:
				r.End(permit, End{Untimed: random.IntN(2) == 0})
			case 1:
				r.FirstToken(permit)
			case 2:
				time.Sleep(time.Duration(random.IntN(100)) * ms)
			default:
				claim := agent.Claim{Limiter: r.agent.Limiter(names[random.IntN(len(names))]), Request: agent.Request{Key: key}}
				permits = append(permits, r.Admit(r.Context(), []Caller{program, gateway}[random.IntN(2)], []agent.Claim{claim}).Permit)
			}
			r.lock()
			if len(r.table.entries)*len(key) > tableBytes {
				r.Errorf("%d permits are kept", len(r.table.entries))
			}
			r.mu.Unlock()
		}
		time.Sleep(ends.LongestLife + time.Second)
		r.Collect(make(chan prometheus.Metric, 100))
		r.lock()
		defer r.mu.Unlock()
		for _, name := range names {
			if n := r.agent.Limiter(name).Stats().InFlight; n != 0 {
				r.Errorf("%s has %d in flight", name, n)
			}
		}
		if len(r.table.entries)+r.table.bytes+len(r.watches) != 0 || r.ticking {
			r.Errorf("%d permits in %d bytes and %d watches are left; ticking is %v", len(r.table.entries), r.table.bytes, len(r.watches), r.ticking)
		}
	})
}
