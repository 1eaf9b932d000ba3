package agent

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestContentionAndSwapsGrantNothingExtra(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 100/s")
		l := a.Limiter("p")
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				for range 100 {
					if l.Allow() {
						admitted.Add(1)
					}
				}
			})
		}
		for i := range 50 {
			a.replace("name: p, burst: 100, rate: " + strconv.Itoa(100+i%2) + "/s")
		}
		if callers.Wait(); admitted.Load() != 100 {
			t.Errorf("admitted %d, want 100", admitted.Load())
		}
	})
}

func TestZeroRateRefusesUntilRaised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 0/s, burst: 1")
		wantAdmitted(t, 0, 1000, a.Limiter("p").Allow)
		a.replace("name: p, rate: 10/s")
		time.Sleep(time.Second)
		wantAdmitted(t, 10, 1000, a.Limiter("p").Allow)
	})
}

func TestHandleAdmitsUntilItsPolicyArrivesAndAfterItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: other, rate: 1/s")
		l := a.Limiter("p")
		wantAdmitted(t, 1000, 1000, l.Allow)
		a.wantLog("no such policy yet")
		a.wantMetrics("flyball_agent_limiters_without_policy 1")

		a.replace("name: p, rate: 100/s")
		wantAdmitted(t, 100, 1000, l.Allow)
		if found, ok := a.Lookup("p"); !ok || found != l {
			t.Error("Lookup gave another handle")
		}

		a.replace("name: other, rate: 1/s")
		wantAdmitted(t, 1000, 1000, l.Allow)
		a.wantLog("the policy was removed")
		if _, ok := a.Lookup("p"); ok {
			t.Error("Lookup found a removed policy")
		}
	})
}

func TestHandlesAreCapped(t *testing.T) {
	a := startWith(t, "name: p, rate: 1/h")
	if _, ok := a.Lookup("unknown"); ok {
		t.Error("Lookup found an unknown policy")
	}
	a.wantMetrics("flyball_agent_limiters_without_policy 0")
	for i := range maxLimiters + 100 {
		if !a.Limiter("\xff" + strconv.Itoa(i)).Allow() {
			t.Fatal("refused with no policy")
		}
	}
	a.wantMetrics("flyball_agent_limiters_without_policy 10000")
	wantAdmitted(t, 1, 5, a.Limiter("p").Allow)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestLoggerMayUseTheAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: logs, rate: 1/h")
		synctest.Wait() // for the agent's goroutines to have read its logger
		a.log = slog.New(slog.NewTextHandler(writerFunc(func(p []byte) (int, error) {
			a.Limiter("logs").Allow()
			return len(p), nil
		}), nil))
		if a.Limiter("unknown"); a.Limiter("logs").Allow() {
			t.Error("nothing was logged")
		}
	})
}

func TestSimultaneousRequestsNeverExceedTheLimit(t *testing.T) {
	for _, limit := range []string{"rate: 25/h, algorithm: fixed_window", "rate: 1/h, burst: 25", "concurrency: 25"} {
		synctest.Test(t, func(t *testing.T) {
			l := startWith(t, "name: p, "+limit).Limiter("p")
			var running atomic.Int64
			begin, finish := make(chan struct{}), make(chan struct{})
			for range 200 {
				go func() {
					<-begin
					permit, err := l.Acquire(t.Context(), Request{})
					defer permit.Done()
					if err == nil {
						running.Add(1)
						<-finish
					}
				}()
			}
			close(begin)
			synctest.Wait()
			close(finish)
			synctest.Wait()
			if got, left := running.Load(), l.Stats().InFlight; got != 25 || left != 0 {
				t.Errorf("%s: %d ran and %d are left in flight, want 25 and 0", limit, got, left)
			}
		})
	}
}

func TestFloodOfKeysDoesNotFreeAThrottledOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 5/m, burst: 5, key: caller, scope: instance, max_keys: 20")
		l := a.Limiter("p")
		wantAdmitted(t, 5, 10, func() bool { return l.AllowKey("A") })
		for i := range 100 {
			l.AllowKey(strconv.Itoa(i))
		}
		if l.AllowKey("A") {
			t.Error("the throttled key came back with an allowance")
		}
		a.wantMetrics(`flyball_keys{policy="p"} 20`, `flyball_keys_evicted_total{policy="p"} 81`)

		time.Sleep(5 * time.Minute)
		a.wantMetrics(`flyball_keys{policy="p"} 0`)
		if more, _ := a.measureAll(1); more {
			t.Error("the agent is still measuring an idle limiter")
		}
	})
}

func TestRaisedLimitEndsARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 2/h, algorithm: fixed_window")
		wantAdmitted(t, 2, 10, a.Limiter("p").Allow)
		a.replace("name: p, rate: 100/h, algorithm: fixed_window")
		wantAdmitted(t, 98, 200, a.Limiter("p").Allow)
	})
}

func TestWindowsAlignToUnixTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(45 * time.Second) // a bubble starts at midnight
		l := startWith(t, "name: p, rate: 3/m, algorithm: fixed_window").Limiter("p")
		if v := l.Check(Request{Cost: 2}); v.Refused() || int(v.Remaining) != 1 || v.Reset != 15*time.Second {
			t.Errorf("got %+v", v)
		}
		if v := l.Check(Request{Cost: 2}); v.Reason != OverRate || v.Wait != 15*time.Second {
			t.Errorf("got %+v", v)
		}
	})
}

// allOrNothing has both ways of asking several policies at once.
func allOrNothing() map[string]func(...Claim) bool {
	return map[string]func(...Claim) bool{
		"CheckAll": func(claims ...Claim) bool { _, ok := CheckAll(claims...); return ok },
		"AcquireAll": func(claims ...Claim) bool {
			permit, err := AcquireAll(context.Background(), claims...)
			permit.Done()
			return err == nil
		},
	}
}

func TestRefusalByANarrowPolicyLeavesTheSharedQuota(t *testing.T) {
	for name, admit := range allOrNothing() {
		synctest.Test(t, func(t *testing.T) {
			t.Log(name)
			a := startWith(t, "name: group, rate: 10/m, burst: 10", "name: route, rate: 3/m, burst: 3, key: path, scope: instance")
			group, route := Claim{Limiter: a.Limiter("group")}, Claim{a.Limiter("route"), Request{Key: "/a"}}
			wantAdmitted(t, 3, 5, func() bool { return admit(group, route) })
			wantAdmitted(t, 7, 10, func() bool { return admit(group) })
			a.wantMetrics(`flyball_requests_admitted_total{policy="group"} 10`, `flyball_in_flight_requests{policy="group"} 0`)
		})
	}
}

func TestShadowPolicyCountsEveryRequestAndRefusesNone(t *testing.T) {
	for name, admit := range allOrNothing() {
		for _, order := range [][2]string{{"trial", "real"}, {"real", "trial"}} {
			synctest.Test(t, func(t *testing.T) {
				t.Log(name, order)
				a := startWith(t, "name: trial, rate: 1/m, mode: shadow", "name: real, rate: 3/m, burst: 3")
				wantAdmitted(t, 3, 10, func() bool {
					return admit(Claim{Limiter: a.Limiter(order[0])}, Claim{Limiter: a.Limiter(order[1])})
				})
				a.wantMetrics(`flyball_requests_shadowed_total{policy="trial",reason="rate"} 9`,
					`flyball_in_flight_requests{policy="trial"} 0`)
			})
		}
	}
}

func TestPermitEndsOnce(t *testing.T) {
	l := startWith(t, "name: p, concurrency: 2").Limiter("p")
	first, second := mustAcquire(t, l, Request{}), mustAcquire(t, l, Request{})
	refused, err := l.Acquire(t.Context(), Request{})
	_ = wantRefusal(t, err, OverConcurrency)
	for _, p := range []*Permit{&refused, first} {
		p.Done()
		p.Done()
		p.Drop()
		p.Stream()
		p.Settle(3)
	}
	if got := l.Stats().InFlight; got != 1 {
		t.Errorf("%d in flight, want 1", got)
	}
	second.Done()
}

func TestSettleChargesTheTrueCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: calls, rate: 10/h, burst: 10", "name: tokens, rate: 1000/h, burst: 1000")
		calls, tokens := a.Limiter("calls"), a.Limiter("tokens")
		permit, err := AcquireAll(t.Context(), Claim{Limiter: calls}, Claim{tokens, Request{Cost: 500}})
		if err != nil {
			t.Fatal(err)
		}
		permit.Settle(0)
		permit.Done()
		permit.Settle(900)
		permit.Settle(math.NaN())
		wantAdmitted(t, 100, 1000, tokens.Allow)
		wantAdmitted(t, 9, 1000, calls.Allow)
	})
}

func TestARefundDoesNotGoToALaterFixedWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startWith(t, "name: tokens, rate: 1000/m, algorithm: fixed_window").Limiter("tokens")
		early, late := mustAcquire(t, l, Request{Cost: 500}), mustAcquire(t, l, Request{Cost: 500})
		early.Settle(100)
		wantAdmitted(t, 400, 2000, l.Allow)
		time.Sleep(time.Minute)
		wantAdmitted(t, 1000, 2000, l.Allow)
		late.Settle(100)
		wantAdmitted(t, 0, 2000, l.Allow)
	})
}

func TestQueueServesByPriorityAndLeavesWaitsOutOfLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: wide, concurrency: 9", "name: p, concurrency: 1, queue: {size: 5, timeout: 10s}")
		l, served := a.Limiter("p"), make(chan Priority, 3)
		holder := mustAcquire(t, l, Request{})
		for _, priority := range []Priority{Low, Normal, Critical} {
			go func() {
				permit, err := AcquireAll(WithPriority(t.Context(), priority), Claim{Limiter: a.Limiter("wide")}, Claim{Limiter: l})
				defer permit.Done()
				if err != nil {
					t.Error(err)
				}
				served <- priority
			}()
			synctest.Wait()
		}
		a.wantMetrics(`flyball_queue_length{policy="p"} 3`)
		time.Sleep(time.Second)
		holder.Drop()
		for _, want := range []Priority{Critical, Normal, Low} {
			if got := <-served; got != want {
				t.Errorf("served %s, want %s", got, want)
			}
		}
		synctest.Wait()
		if own, wide := l.Stats(), a.Limiter("wide").Stats(); own.Latency.Sum != 0 || wide.Latency.Sum != 0 || own.Waits.Sum != 3 {
			t.Errorf("latency %vs and %vs, waits %vs; want 0, 0 and 3", own.Latency.Sum, wide.Latency.Sum, own.Waits.Sum)
		}
	})
}

func TestWaitEndsWithTheTimeoutOrTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startWith(t, "name: p, concurrency: 1, queue: {size: 5, timeout: 10s}").Limiter("p")
		defer mustAcquire(t, l, Request{}).Done()
		wait := func(ctx context.Context, want time.Duration) error {
			began := time.Now()
			_, err := l.Acquire(ctx, Request{})
			if got := time.Since(began); got != want || l.Stats().Queued != 0 {
				t.Errorf("waited %v and left %d queued, want %v and 0", got, l.Stats().Queued, want)
			}
			return err
		}
		_ = wantRefusal(t, wait(t.Context(), 10*time.Second), Expired)

		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_ = wantRefusal(t, wait(ctx, 2*time.Second), Expired)
		_ = wantRefusal(t, wait(ctx, 0), OverConcurrency)

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := wait(ctx, time.Second); !errors.Is(err, context.Canceled) || !errors.Is(err, ErrRefused) {
			t.Errorf("got %v, want a refusal that wraps the cancellation", err)
		}
	})
}

func TestQueueWaitsForTheRateOnlyIfTheDeadlineAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startWith(t, "name: p, rate: 1/s, queue: {size: 5, timeout: 10s}").Limiter("p")
		began := time.Now()
		mustAcquire(t, l, Request{}).Done()
		ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
		defer cancel()
		_, err := l.Acquire(ctx, Request{})
		if r := wantRefusal(t, err, OverRate); r.RetryAfter != time.Second || r.Policy != "p" || time.Since(began) != 0 {
			t.Errorf("got %+v after %v", r, time.Since(began))
		}
		if mustAcquire(t, l, Request{}).Done(); time.Since(began) != time.Second {
			t.Errorf("admitted after %v, want 1s", time.Since(began))
		}
	})
}

func TestLeakyBucketPacesRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startWith(t, "name: p, rate: 10/s, algorithm: leaky_bucket").Limiter("p")
		began := time.Now()
		for i := range 5 {
			if mustAcquire(t, l, Request{}).Done(); time.Since(began).Round(time.Millisecond) != time.Duration(i)*100*time.Millisecond {
				t.Errorf("request %d ran after %v", i, time.Since(began))
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if _, err := l.Acquire(ctx, Request{}); !errors.Is(err, context.Canceled) || l.Stats().InFlight != 0 {
			t.Errorf("got %v with %d in flight", err, l.Stats().InFlight)
		}
	})
}

func TestARequestIsTimedFromItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startWith(t, "name: p, rate: 10/s, algorithm: leaky_bucket, adapt: {p99: 200ms}").Limiter("p")
		for range 5 {
			permit := mustAcquire(t, l, Request{})
			time.Sleep(10 * time.Millisecond)
			permit.Done()
		}
		if took := time.Duration(l.Stats().Latency.Sum * 1e9).Round(time.Millisecond); took != 50*time.Millisecond {
			t.Errorf("five requests of 10ms took %v", took)
		}
	})
}

func TestAdmittingAllocatesNothing(t *testing.T) {
	a := startWith(t, "name: plain, rate: 1000000000/s", "name: keyed, rate: 1000000/s, key: caller, scope: instance",
		"name: guarded, rate: 1000000000/s, adapt: {p99: 1s}, queue: {size: 5, timeout: 1s}")
	ctx, cancel := context.WithTimeout(WithTenant(t.Context(), "acme"), time.Hour)
	defer cancel()
	name := "plain"
	for call, admit := range map[string]func() bool{
		"Allow":    func() bool { return a.Limiter(name).Allow() },
		"AllowKey": func() bool { return a.Limiter("keyed").AllowKey("user") },
		"Check":    func() bool { return !a.Limiter("keyed").Check(Request{Key: "user", Cost: 2}).Refused() },
		"Acquire": func() bool {
			permit, err := a.Limiter("guarded").Acquire(ctx, Request{})
			defer permit.Done()
			return err == nil
		},
	} {
		if allocs := testing.AllocsPerRun(1000, func() {
			if !admit() {
				t.Fatalf("%s refused", call)
			}
		}); allocs != 0 {
			t.Errorf("%s: %v allocations", call, allocs)
		}
	}
}

func TestALookedUpHandleIsFreedWithItsPolicyUnlessItIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: freed, rate: 1/s", "name: held, rate: 1/s")
		a.Lookup("freed")
		a.Lookup("held")
		held := a.Limiter("held")
		a.replace("name: other, rate: 1/s")
		a.wantMetrics("flyball_agent_limiters_without_policy 1")
		a.replace("name: held, rate: 5/s")
		wantRate(t, held, 5)
	})
}
