package outbound_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/flyball/flyball/agent/internal/outbound"
	"github.com/flyball/flyball/limiter"
)

// server answers a request that reaches it at the given time.
type server func(now time.Duration) outbound.Answer

type headers string

const (
	silent     headers = "silent"
	retryAfter headers = "retry-after"
	counts     headers = "retry-after and remaining"
	refill     headers = "retry-after, remaining and refill"
)

func limited(t *testing.T, rule limiter.Rule, h headers) server {
	t.Helper()
	l, err := limiter.New(limiter.Params{Rule: rule}, 0)
	if err != nil {
		t.Fatal(err)
	}
	wholeSeconds := func(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }
	return func(now time.Duration) outbound.Answer {
		v := l.Check(limiter.Request{}, now)
		a := outbound.Answer{Refused: v.Refused()}
		if h != silent && a.Refused {
			a.RetryAfter = wholeSeconds(v.Wait)
		}
		if h == counts || h == refill {
			a.Quota = outbound.Quota{Remaining: math.Floor(v.Remaining), Reset: wholeSeconds(v.Reset)}
		}
		if a.Quota.Reset > rule.Window && rule.Algorithm.Windowed() {
			a.Quota.Reset -= rule.Window // servers give the end of the present window
		}
		if h == refill {
			a.Quota.Refill = rule.Rate
		}
		return a
	}
}

// drive offers requests at a steady rate. Up to ten wait for the pacer, and the rest are dropped.
func drive(p *outbound.Pacer, s server, offered float64, from, to time.Duration) (passed, doomed float64) {
	const roundTrip = 20 * time.Millisecond
	type reply struct {
		turn   outbound.Turn
		answer outbound.Answer
		at     time.Duration
	}
	var replies []reply
	waiting, arrival := 0, from
	for now := from; now < to; {
		for ; len(replies) > 0 && replies[0].at <= now; replies = replies[1:] {
			p.Observe(replies[0].turn, replies[0].answer, now)
		}
		if now == arrival {
			waiting, arrival = min(waiting+1, 10), now+time.Duration(float64(time.Second)/offered)
		}
		next := arrival
		for ; waiting > 0; waiting-- {
			turn, wait := p.Take(now)
			if wait > 0 {
				next = min(next, now+wait)
				break
			}
			answer := s(now)
			replies = append(replies, reply{turn, answer, now + roundTrip})
			if answer.Refused {
				doomed++
			} else {
				passed++
			}
		}
		now = next
		if len(replies) > 0 {
			now = min(now, replies[0].at)
		}
	}
	return passed, doomed
}

func TestTenTimesTheAllowance(t *testing.T) {
	rules := []limiter.Rule{
		{Rate: 100, Burst: 100},
		{Rate: 100, Burst: 10},
		{Rate: 10, Burst: 10},
		{Rate: 10, Burst: 2},
		{Rate: 10, Burst: 600},
		{Rate: 1, Burst: 5},
		{Algorithm: limiter.FixedWindow, Rate: 100, Window: time.Second},
		{Algorithm: limiter.FixedWindow, Rate: 5, Window: time.Second},
		{Algorithm: limiter.FixedWindow, Rate: 20, Window: 10 * time.Second},
		{Algorithm: limiter.FixedWindow, Rate: 10, Window: time.Minute},
		{Algorithm: limiter.FixedWindow, Rate: 1, Window: time.Minute},
		{Algorithm: limiter.SlidingWindow, Rate: 20, Window: 10 * time.Second},
	}
	for _, rule := range rules {
		for _, h := range []headers{silent, retryAfter, counts, refill} {
			if h == refill && rule.Algorithm.Windowed() && rule.Window > time.Second {
				continue
			}
			t.Run(fmt.Sprintf("%s %v per s, holds %v, %s", rule.Algorithm, rule.Rate, rule.Capacity(), h), func(t *testing.T) {
				// Long enough that the allowance still unspent at the end is a small part.
				span := max(5*time.Minute, 30*time.Duration(rule.Capacity()/rule.Rate)*time.Second)
				var allowance, unpaced float64
				greedy := limited(t, rule, silent)
				for now := time.Duration(0); now < span; now += time.Duration(float64(time.Second) / (10 * rule.Rate)) {
					if greedy(now).Refused {
						unpaced++
					} else {
						allowance++
					}
				}
				passed, doomed := drive(outbound.NewPacer(0, 0, 0), limited(t, rule, h), 10*rule.Rate, 0, span)
				t.Logf("%.1f%% of the allowance, %.1f%% fewer doomed", 100*passed/allowance, 100-100*doomed/unpaced)
				want := 0.95
				if rule.Algorithm == limiter.SlidingWindow && h == counts {
					want = 0.8 // told that nothing is left, the pacer sits out a window that is in fact refilling
				}
				if passed < want*allowance || doomed > 0.1*unpaced {
					t.Fail()
				}
			})
		}
	}
}

func open(time.Duration) outbound.Answer { return outbound.Answer{} }

func TestSpeedsUpWhenTheLimitIsLifted(t *testing.T) {
	for h, within := range map[headers]time.Duration{silent: 15 * time.Second, retryAfter: 150 * time.Second} {
		p := outbound.NewPacer(0, 0, 0)
		drive(p, limited(t, limiter.Rule{Rate: 50, Burst: 50}, h), 500, 0, time.Minute)
		lifted := time.Minute + within
		drive(p, open, 500, time.Minute, lifted)
		if passed, _ := drive(p, open, 500, lifted, lifted+time.Second); passed < 499 {
			t.Errorf("%s: %v of 500 sent, %v after the limit was lifted", h, passed, within)
		}
	}
}

func TestRecoversFromAnOutage(t *testing.T) {
	p := outbound.NewPacer(0, 0, 0)
	drive(p, open, 500, 0, 5*time.Second)
	down := func(time.Duration) outbound.Answer { return outbound.Answer{Refused: true} }
	if _, doomed := drive(p, down, 500, 5*time.Second, time.Minute); doomed > 275 {
		t.Errorf("%v of 27,500 requests sent to a server that refuses all", doomed)
	}
	drive(p, open, 500, time.Minute, 80*time.Second)
	if passed, _ := drive(p, open, 500, 80*time.Second, 81*time.Second); passed < 499 {
		t.Errorf("%v of 500 sent, 20s after the outage", passed)
	}
}

func TestStrayRefusalsDoNotStarveTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	flaky := func(time.Duration) outbound.Answer { return outbound.Answer{Refused: random.Float64() < 0.05} }
	passed, doomed := drive(outbound.NewPacer(0, 0, 0), flaky, 200, 0, 5*time.Minute)
	if share := (passed + doomed) / (200 * 300); share < 0.9 {
		t.Errorf("%.2f of the requests were sent", share)
	}
}

func TestKnownRateIsNeverRefused(t *testing.T) {
	s := limited(t, limiter.Rule{Rate: 100, Burst: 11}, silent)
	if passed, doomed := drive(outbound.NewPacer(100, 10, 0), s, 1000, 0, time.Minute); passed < 6000 || doomed > 0 {
		t.Errorf("%v passed and %v were refused", passed, doomed)
	}
}

func TestRemainingIsDeductedBeforeAnswersArrive(t *testing.T) {
	p := outbound.NewPacer(0, 0, 0)
	first, _ := p.Take(0)
	p.Take(0)
	p.Observe(first, outbound.Answer{Quota: outbound.Quota{Remaining: 3, Reset: time.Minute}}, 0)
	for i, want := range []time.Duration{0, 0, time.Minute} {
		if _, wait := p.Take(0); wait != want {
			t.Errorf("request %d waits %v, want %v", i, wait, want)
		}
	}
}

func TestDoesNotWaitForABucketToFill(t *testing.T) {
	p, s := outbound.NewPacer(0, 0, 0), limited(t, limiter.Rule{Rate: 10, Burst: 600}, counts)
	drive(p, s, 100, 0, 10*time.Second)
	if passed, doomed := drive(p, s, 100, 10*time.Second, 20*time.Second); passed < 95 || doomed > 0 {
		t.Errorf("%v passed and %v were refused in the 10s after the bucket emptied", passed, doomed)
	}
}

func TestRetryBudget(t *testing.T) {
	p := outbound.NewPacer(0, 0, 0)
	spend := func() (n int) {
		for p.Retry() {
			n++
		}
		return n
	}
	reserve := spend()
	drive(p, open, 55, 0, time.Second)
	if earned := spend(); reserve != 100 || earned != 5 {
		t.Errorf("%d retries at first and %d after 55 successes, want 100 and 5", reserve, earned)
	}
}

func TestARareCallerIsNotPacedPastTheLongestPause(t *testing.T) {
	p := outbound.NewPacer(0, 0, 0)
	var turns []outbound.Turn
	for range 5 {
		turn, _ := p.Take(0)
		turns = append(turns, turn)
	}
	now := time.Duration(0)
	for _, turn := range turns {
		now += 10 * time.Minute
		p.Observe(turn, outbound.Answer{Refused: true, RetryAfter: time.Second}, now)
	}
	now += time.Second
	if _, wait := p.Take(now); wait != 0 {
		t.Fatalf("the first request after the pause waits %v", wait)
	}
	if _, wait := p.Take(now); wait > outbound.MaxPause {
		t.Errorf("the second waits %v", wait)
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func TestAnyAnswersLeaveABoundedWait(t *testing.T) {
	amounts := []float64{0, 1, 50, -1, 1e-300, 1e300, math.NaN(), math.Inf(1)}
	spans := []time.Duration{0, 0, 1, -time.Second, time.Second, time.Hour, math.MaxInt64}
	for seed := range uint64(5000) {
		r, p := rand.New(rand.NewPCG(seed, 0)), outbound.NewPacer(0, 0, 0)
		var now, quietUntil time.Duration
		var turns []outbound.Turn
		for range 100 {
			now += pick(r, 0, time.Millisecond, time.Second, 6*time.Minute)
			turn, wait := p.Take(now)
			if wait < 0 || wait > outbound.MaxPause || wait == 0 && now < quietUntil {
				t.Fatalf("seed %d: wait %v at %v, told to stay away until %v", seed, wait, now, quietUntil)
			}
			if wait == 0 {
				turns = append(turns, turn)
			}
			if len(turns) > 0 && pick(r, true, false) {
				a := outbound.Answer{Refused: pick(r, true, false), RetryAfter: pick(r, spans...)}
				a.Quota = outbound.Quota{Remaining: pick(r, amounts...), Reset: pick(r, spans...), Refill: pick(r, amounts...)}
				p.Observe(turns[0], a, now)
				turns = turns[1:]
				if a.Refused {
					quietUntil = max(quietUntil, now+min(a.RetryAfter, outbound.MaxPause))
				}
			}
		}
	}
}

func ExamplePacer() {
	pacer := outbound.NewPacer(0, 0, 0)
	turn, _ := pacer.Take(0)
	pacer.Observe(turn, outbound.Answer{Refused: true, RetryAfter: 3 * time.Second}, 0)
	_, wait := pacer.Take(time.Second)
	fmt.Println(wait)
	// Output: 2s
}
