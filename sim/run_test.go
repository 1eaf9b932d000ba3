package sim

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// steady is a service that can finish 100 requests a second, with a target of 500 ms.
func steady(rate float64, length time.Duration) *Scenario {
	return &Scenario{
		Load:    []Phase{{For: length, Rate: rate}},
		Service: Service{Instances: 2, Workers: 2, Work: []Work{{Mean: 40 * ms, Spread: 0.3}}},
		Policy:  policy.Policy{Name: "p", Rate: policy.Rate{Count: 100, Period: sec}, Adapt: &policy.Adapt{P99: policy.Duration(500 * ms)}},
	}
}

// seeds is how many runs a test makes where one would say too little.
const seeds = 5

func run(t *testing.T, s *Scenario, law Law) *Result {
	t.Helper()
	return runSeed(t, s, law, 1)
}

func runSeed(t *testing.T, s *Scenario, law Law, seed uint64) *Result {
	t.Helper()
	r, err := Run(t.Context(), s, law, Options{Seed: seed, Points: 200})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near[N int | int64 | float64](t *testing.T, what string, got N, want, share float64) {
	t.Helper()
	if !(math.Abs(float64(got)-want) <= share*want) {
		t.Errorf("%s is %v, want %v within %v%%", what, got, want, 100*share)
	}
}

// watcher is a Law that admits everything and lets a test look around.
type watcher func(*World)

func (f watcher) Start(w *World) (Limiter, error) {
	f(w)
	return Unlimited{}, nil
}

func meanLatency(t *testing.T, s *Scenario) float64 {
	t.Helper()
	var world *World
	run(t, s, watcher(func(w *World) { world = w }))
	count, seconds := world.Answered()
	return seconds / count
}

func TestLatencyAgreesWithQueueingTheory(t *testing.T) {
	exponential, constant := []Work{{Mean: 10 * ms, Exponential: true}}, []Work{{Mean: 10 * ms}}
	for name, c := range map[string]struct {
		service    Service
		rate, want float64
	}{
		"M/M/1":        {Service{Workers: 1, Work: exponential}, 60, 0.025},
		"M/M/2":        {Service{Workers: 2, Work: exponential}, 120, 0.01 / (1 - 0.36)},
		"M/D/1":        {Service{Workers: 1, Work: constant}, 60, 0.0175},
		"M/G/1":        {Service{Workers: 1, Work: []Work{{Mean: 10 * ms, Spread: 0.5}}}, 60, 0.01 + 0.0075*1.25},
		"shared core":  {Service{Cores: 1, Work: []Work{{Share: 3, Mean: 5 * ms}, {Mean: 25 * ms}}}, 60, 0.025},
		"three of one": {Service{Instances: 3, Workers: 1, Work: exponential}, 180, 0.025},
		"dependency":   {Service{Instances: 2, Workers: 9, Work: []Work{{Mean: ms}}, Dependency: Dependency{Latency: 10 * ms, Slots: 1}}, 60, 0.0185},
		"slow call":    {Service{Workers: 1, Work: constant, Dependency: Dependency{Latency: sec}}, 60, 1.0175},
	} {
		s := steady(c.rate, time.Hour)
		s.Service = c.service
		near(t, name, meanLatency(t, s), c.want, 0.03)
	}
}

func TestPercentilesAgreeWithQueueingTheory(t *testing.T) {
	s := steady(50, time.Hour)
	s.Service = Service{Workers: 1, Work: []Work{{Mean: 10 * ms, Exponential: true}}}
	r := run(t, s, Unlimited{})
	near(t, "p50", r.P50, 0.02*math.Ln2, 0.03)
	near(t, "p99", r.P99, 0.02*math.Log(100), 0.05)
	near(t, "unloaded p99", s.UnloadedP99().Seconds(), 0.01*math.Log(100), 0.02)
}

func TestThroughputUnderOverload(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*Scenario)
		want  float64
	}{
		"pool":     {func(*Scenario) {}, 100},
		"workers":  {func(s *Scenario) { s.Changes = []Change{{At: 50 * sec, Workers: 1}} }, 75},
		"speed":    {func(s *Scenario) { s.Changes = []Change{{At: 50 * sec, Speed: 2}} }, 150},
		"mix":      {func(s *Scenario) { s.Changes = []Change{{Work: []Work{{Mean: 80 * ms}}}} }, 50},
		"pauses":   {func(s *Scenario) { s.Service.Pause, s.Service.PauseEvery = 100*ms, 500*ms }, 80},
		"skew":     {func(s *Scenario) { s.Service.Skew = []float64{0, 1} }, 50},
		"collapse": {func(s *Scenario) { s.Service.Workers, s.Service.Cores, s.Service.Collapse = 6, 2, 0.5 }, 50},
		"backlog":  {func(s *Scenario) { s.Service.Backlog.Drain = 30 }, 30},
	} {
		s := steady(220, 100*sec)
		s.Deadline = time.Hour
		c.alter(s)
		near(t, name, run(t, s, Unlimited{}).Good, 100*c.want, 0.03)
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	s := steady(300, time.Minute)
	s.Clients = Clients{Timeout: 300 * ms, Retries: 2, Backoff: 50 * ms}
	s.Service.Pause, s.Service.PauseEvery = 100*ms, 2*sec
	s.Policy.Queue = policy.Queue{Size: 5, Timeout: policy.Duration(100 * ms)}
	first := run(t, s, Flyball{})
	if !reflect.DeepEqual(first, run(t, s, Flyball{})) {
		t.Error("two runs differ")
	}
	if other, _ := Run(t.Context(), s, Flyball{}, Options{Seed: 2}); other.Offered == first.Offered {
		t.Error("the seed made no difference")
	}
}

type recorder struct {
	Unlimited
	admits bool
	seen   []Request
}

func (l *recorder) Start(*World) (Limiter, error) { return l, nil }

func (l *recorder) Admit(r *Request, _ time.Duration) bool {
	l.seen = append(l.seen, Request{Instance: r.Instance, arrival: r.arrival, luck: r.luck})
	return l.admits
}

func TestEveryLawIsSentTheSameRequests(t *testing.T) {
	all, none := &recorder{admits: true}, &recorder{}
	run(t, steady(200, 10*sec), all)
	run(t, steady(200, 10*sec), none)
	if len(all.seen) == 0 || !slices.Equal(all.seen, none.seen) {
		t.Error("what a law admits changed what it was sent")
	}
}

func TestRamp(t *testing.T) {
	s := steady(0, 10*sec)
	s.Load = append(s.Load, Phase{For: 100 * sec, Rate: 2000, Ramp: true}, Phase{For: 50 * sec, Ramp: true})
	r := run(t, s, &recorder{})
	near(t, "all arrivals", r.Offered, 150_000, 0.01)
	near(t, "the rate half way up", r.Timeline[60].Offered, 1010, 0.1)
	near(t, "the rate half way down", r.Timeline[135].Offered, 980, 0.1)
}

func TestClientsRetryRefusalsAndTimeouts(t *testing.T) {
	s := steady(10, 1000*sec)
	once := float64(run(t, s, Unlimited{}).Offered)
	s.Clients = Clients{Timeout: ms, Retries: 2, Backoff: 10 * ms}
	near(t, "attempts when refused", run(t, s, &recorder{}).Offered, 3*once, 0.001)
	r := run(t, s, Unlimited{})
	near(t, "abandoned work done", r.TimedOut, 3*once, 0.001)
	near(t, "goodput", r.Good, 0, 0)
}

func TestViolationSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*Scenario)
		want  float64
	}{
		"healthy":   {func(*Scenario) {}, 0},
		"slow work": {func(s *Scenario) { s.Service.Workers, s.Changes = 99, []Change{{At: 50 * sec, Speed: 0.05}} }, 50},
		"slow dependency": {func(s *Scenario) {
			s.Deadline = 2 * sec
			s.Changes = []Change{{At: 20 * sec, DependencyLatency: sec}, {At: 50 * sec, DependencyLatency: ms}}
		}, 0},
		"cpu": {func(s *Scenario) { s.Policy.Adapt.CPU = 0.2 }, 96},
		"backlog": {func(s *Scenario) {
			s.Service.Backlog.Drain, s.Policy.Adapt.Signals = 10, []policy.Signal{{Name: "jobs", Target: 1000}}
		}, 74},
	} {
		s := steady(50, 100*sec)
		c.alter(s)
		near(t, name, run(t, s, Unlimited{}).ViolationSeconds, c.want, 0.04)
	}
}

func TestReadings(t *testing.T) {
	s := steady(50, 200*sec)
	s.Service.Workers, s.Service.Work = 20, []Work{{Mean: 110 * ms}}
	s.Metrics = Metrics{ScrapeInterval: 10 * sec, Outages: []Outage{{At: 100 * sec, For: 50 * sec}}}
	run(t, s, watcher(func(w *World) {
		w.Every(sec, func(now time.Duration) {
			p99, cpu := w.Read(builtin.P99), w.Read(builtin.CPU)
			switch {
			case now < 10*sec, now >= 100*sec && now < 160*sec:
				if p99.Missing == "" {
					t.Errorf("at %v, with under two samples, p99 is %+v", now, p99)
				}
			case now > 20*sec && now < 100*sec, now > 170*sec:
				near(t, "p99", p99.Value, 0.096+0.99*0.016, 1e-9) // within the bucket from 96 to 112 ms
				near(t, "cpu", cpu.Value, 50*0.11/40, 0.2)
				if p99.Age > 10*sec || p99.Window != 25*sec {
					t.Errorf("at %v, p99 is %+v", now, p99)
				}
			}
		})
	}))
}

func TestBucketsAreTheLimiters(t *testing.T) {
	l, err := limiter.New(limiter.Params{Rule: limiter.Rule{Unlimited: true}}, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ours buckets
	var now time.Duration
	for i := range limiter.Buckets {
		for _, d := range []time.Duration{0, limiter.BucketBound(i) - 1, limiter.BucketBound(i), limiter.BucketBound(i) + 1} {
			ticket, _ := l.Acquire(limiter.Request{}, now)
			now += d
			l.Done(&ticket, now)
			ours.observe(d)
		}
	}
	for i, n := range l.Stats(now).Latency.Counts {
		near(t, "bucket "+strconv.Itoa(i), ours[i], float64(n), 0)
	}
}

// listed replays arrivals, and then an error.
type listed struct {
	arrivals []Arrival
	err      error
}

func (l *listed) Next() (a Arrival, err error) {
	if len(l.arrivals) == 0 {
		return a, l.err
	}
	a, l.arrivals = l.arrivals[0], l.arrivals[1:]
	return a, nil
}

func TestPoliciesAsUsersWriteThem(t *testing.T) {
	var arrivals []Arrival // 100 a second for 100 s, among four keys
	for i := range 10_000 {
		arrivals = append(arrivals, Arrival{At: time.Duration(i) * 10 * ms, Work: ms, Cost: 2, Key: strconv.Itoa(i % 4)})
	}
	for fields, want := range map[string]float64{
		"rate: 40/s":                                                           2000,
		"rate: 40/s, scope: instance":                                          4000,
		"rate: 40/s, algorithm: leaky_bucket":                                  2000,
		"rate: 400/10s, algorithm: fixed_window":                               2000,
		"rate: 400/10s, algorithm: fixed_window, scope: instance":              4000,
		"rate: 400/10s, algorithm: sliding_window":                             2000,
		"rate: 40/s, mode: shadow":                                             10_000,
		"rate: 40/s, queue: {size: 9, timeout: 2s}":                            2000,
		"rate: 10/s, key: ip, scope: instance":                                 4000,
		"concurrency: 9":                                                       10_000,
		"rate: 40/s, adapt: {p99: 1s, max_rate: 40/s}":                         2000,
		"rate: 10/s, key: ip, scope: instance, queue: {size: 50, timeout: 1s}": 4000,
	} {
		policies, err := policy.Parse("test", []byte("policies: [{name: p, "+fields+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		s := steady(0, 0)
		s.Load, s.Arrivals = nil, func(uint64) (Source, error) { return &listed{arrivals, io.EOF}, nil }
		within := 0.02
		if policies[0].Shared() && policies[0].Algorithm == limiter.FixedWindow {
			within = 0.1 // the fleet's tolerance: a share that grows within a window was already spent by another agent
		}
		for seed := range uint64(seeds) {
			r := runSeed(t, s, Flyball{Policy: &policies[0]}, seed)
			near(t, fields, r.Admitted, want, within)
			near(t, fields+": decided", r.Admitted+r.Refused, 10_000, 0.01)
			near(t, fields+": length", r.Seconds, 100, 0)
			if strings.Contains(fields, "queue") && r.P50 < 0.3 || strings.Contains(fields, "shadow") != (r.Shadowed > 7000) {
				t.Errorf("%s: p50 %v, %d shadowed", fields, r.P50, r.Shadowed)
			}
		}
	}
}

func TestQueueKeepsAFixedConcurrencyBusy(t *testing.T) {
	s := steady(150, 100*sec)
	p := policy.Policy{Concurrency: 2, Scope: policy.Instance, Queue: policy.Queue{Size: 10, Timeout: policy.Duration(sec)}}
	near(t, "admitted", run(t, s, Flyball{Policy: &p}).Admitted, 10_000, 0.02)
}

func TestSharesFollowDemand(t *testing.T) {
	s := steady(100, 100*sec)
	s.Service.Skew = []float64{9, 1}
	near(t, "admitted", run(t, s, Flyball{Policy: &policy.Policy{Rate: policy.Rate{Count: 50, Period: sec}}}).Admitted, 5000, 0.05)
}

func TestWithNoGuardLatencyIsReadAsASignal(t *testing.T) {
	s := steady(300, 300*sec)
	s.Policy.Rate.Count = 300
	r := run(t, s, Flyball{NoGuard: true})
	if slices.ContainsFunc(r.Timeline, func(p Point) bool { return p.InFlightCap > 0 }) ||
		!slices.ContainsFunc(r.Timeline, func(p Point) bool { return p.Signal == "latency" && p.Limit < 300 }) {
		t.Error("want no cap on requests in flight, and a cut for latency")
	}
}

func TestTimelineIsBoundedAndLosesNothing(t *testing.T) {
	for _, points := range []int{2, 3, 7, 64, 101} {
		for _, length := range []time.Duration{sec, 64 * sec, 65 * sec, 129 * sec, 777 * sec} {
			r, err := Run(t.Context(), steady(20, length), Unlimited{}, Options{Points: points})
			if err != nil {
				t.Fatal(err)
			}
			var at, offered float64
			for _, p := range r.Timeline {
				near(t, "start of a point", p.At, at, 0)
				at, offered = at+p.Seconds, offered+p.Offered*p.Seconds
			}
			near(t, "offered", offered, float64(r.Offered), 1e-9)
			if len(r.Timeline) > points || at != length.Seconds() {
				t.Errorf("%d points cover %v s; want at most %d to cover %v", len(r.Timeline), at, points, length)
			}
		}
	}
}

func TestMemoryDoesNotGrowWithLength(t *testing.T) {
	allocated := func(length time.Duration) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if r := run(t, steady(300, length), Unlimited{}); r.Failed == 0 {
			t.Error("the service's queue never filled")
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if short, long := allocated(300*sec), allocated(3000*sec); long > short*5/4 {
		t.Errorf("ten times the length took %d bytes, against %d", long, short)
	}
}

func TestRunStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Run(ctx, steady(100, 10_000*time.Hour), Unlimited{}, Options{Progress: func(time.Duration) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	s := steady(0, 0)
	s.Load, s.Arrivals = nil, func(uint64) (Source, error) { return &listed{[]Arrival{{}}, io.ErrUnexpectedEOF}, nil }
	if _, err := Run(t.Context(), s, Unlimited{}, Options{}); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("with a broken source: %v", err)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for want, spoil := range map[string]func(*Scenario){
		"load[0] rate":     func(s *Scenario) { s.Load[0].Rate = math.NaN() },
		"either phases":    func(s *Scenario) { s.Load = nil },
		"workers, cores":   func(s *Scenario) { s.Service.Workers = 0 },
		"1 weights for 2":  func(s *Scenario) { s.Service.Skew = []float64{1} },
		"work[0] mean":     func(s *Scenario) { s.Service.Work[0].Mean = 0 },
		"service pause":    func(s *Scenario) { s.Service.Pause = sec },
		"changes[1]":       func(s *Scenario) { s.Changes = []Change{{At: sec}, {}} },
		"scrape interval":  func(s *Scenario) { s.Metrics.ScrapeInterval = 1 },
		`"disk" is not on`: func(s *Scenario) { s.Metrics.Signals = map[string]string{"x": "disk"} },
	} {
		s := steady(1, sec)
		spoil(s)
		if _, err := Run(t.Context(), s, Unlimited{}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAgendaPopsInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var a agenda[time.Duration]
	var sorted []time.Duration
	for range 20_000 {
		if len(a) == 0 || random.IntN(2) == 0 {
			at := time.Duration(random.IntN(50))
			a.push(at, at)
			sorted = append(sorted, at)
			slices.Sort(sorted)
		} else if got := a.pop(); got != sorted[0] {
			t.Fatalf("popped %v before %v", got, sorted[0])
		} else {
			sorted = sorted[1:]
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for _, load := range []float64{0.8, 2} {
		b.Run(strconv.FormatFloat(load, 'g', -1, 64)+"x", func(b *testing.B) {
			s := steady(load*3200, time.Duration(float64(b.N)/load/3200*1e9)+1)
			s.Service.Instances, s.Service.Workers, s.Policy.Rate.Count = 4, 32, 3200
			if _, err := Run(b.Context(), s, Flyball{}, Options{}); err != nil {
				b.Fatal(err)
			}
		})
	}
}

func TestAnIPv6NetworkIsOneKey(t *testing.T) {
	var arrivals []Arrival
	for i := range 100 {
		arrivals = append(arrivals, Arrival{At: time.Duration(i) * 10 * ms, Work: ms, Key: "2001:db8::" + strconv.Itoa(i)})
	}
	s := steady(0, 0)
	s.Service.Instances, s.Load, s.Arrivals = 1, nil, func(uint64) (Source, error) { return &listed{arrivals, io.EOF}, nil }
	p := policy.Policy{Name: "p", Rate: policy.Rate{Count: 1, Period: time.Hour}, Key: policy.Source{Kind: policy.FromIP}, Scope: policy.Instance}
	near(t, "admitted", run(t, s, Flyball{Policy: &p}).Admitted, 1, 0)
}

func TestAnUnreachableTargetExcusesOnlyAnswersWithinALongerDeadline(t *testing.T) {
	s := steady(50, 60*sec)
	s.Service.Dependency.Latency = 600 * ms
	if r := run(t, s, Unlimited{}); r.ViolationSeconds < 59 {
		t.Errorf("with no longer deadline, only %d s were over", r.ViolationSeconds)
	}
	s.Deadline = 2 * sec
	if r := run(t, s, Unlimited{}); r.ViolationSeconds > 0 {
		t.Errorf("within the deadline, %d s were over", r.ViolationSeconds)
	}
	s.Load[0].Rate = 300
	if r := run(t, s, Unlimited{}); r.ViolationSeconds < 55 {
		t.Errorf("in a collapse, only %d s were over", r.ViolationSeconds)
	}
}
