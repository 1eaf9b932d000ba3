package chaos

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
)

const (
	pulse = 10 * time.Millisecond
	// stall is far above Redis's timeout, and far below any of etcd's.
	stall = 250 * time.Millisecond
)

// witness collects what the campaign sees. Its control loop touches no limiter, so the time that
// it loses is the machine's, and is not held against flyball.
type witness struct {
	t        *testing.T
	requests atomic.Int64
	lost     atomic.Int64 // by the control loop so far, as a Duration

	mu       sync.Mutex
	samples  map[string][]float64
	failures map[string]int
}

func startWitness(t *testing.T) *witness {
	w := &witness{t: t, samples: map[string][]float64{}, failures: map[string]int{}}
	last := time.Now()
	every(t, pulse, func() {
		late := time.Since(last) - pulse
		if last = time.Now(); late > 2*pulse {
			w.lost.Add(int64(late))
		}
		w.note("control loop late, s", late.Seconds())
	})
	return w
}

// every calls do until the test ends.
func every(t *testing.T, period time.Duration, do func()) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			time.Sleep(period)
			do()
		}
	})
}

// stopwatch times something that has a limit.
type stopwatch struct {
	witness *witness
	began   time.Time
	lost    int64
}

func (w *witness) start() stopwatch { return stopwatch{w, time.Now(), w.lost.Load()} }

func (s stopwatch) machineLost() time.Duration { return time.Duration(s.witness.lost.Load() - s.lost) }

// stop records the whole time. It fails only if that is over the limit even without the machine's part.
func (s stopwatch) stop(what string, limit time.Duration) {
	took, w := time.Since(s.began), s.witness
	if w.note(what+", s", took.Seconds()); took <= limit {
		return
	}
	time.Sleep(3 * pulse) // for the control loop to count its own delay
	if lost := s.machineLost(); took-lost > limit {
		w.fail(what, "took %v, of which the machine lost %v; the limit is %v", took, lost, limit)
	} else {
		w.note(what+" over its limit on a starved machine, s", took.Seconds())
	}
}

func (w *witness) request(l *agent.Limiter, request agent.Request) error {
	what := "request"
	if handle.Params(l).Shared != nil {
		what = "request through Redis"
	}
	watch := w.start()
	permit, err := l.Acquire(context.Background(), request)
	permit.Done()
	watch.stop(what, stall)
	w.requests.Add(1)
	return err
}

func (w *witness) mustPass(l *agent.Limiter, request agent.Request) {
	if err := w.request(l, request); err != nil {
		w.fail("refused", "%s: %v, under %+v", l.Name(), err, handle.Params(l).Rule)
	}
}

func (w *witness) atMost(what string, value, bound float64) {
	w.note(what, value)
	if value > bound {
		w.fail(what, "%.3f at %s, and the bound is %.3g", value, time.Now().Format(time.TimeOnly), bound)
	}
}

func (w *witness) note(what string, value float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.samples[what] = append(w.samples[what], value)
}

// fail prints only the first few of a kind.
func (w *witness) fail(kind, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failures[kind]++; w.failures[kind] <= 10 {
		w.t.Errorf(kind+": "+format, args...)
	}
}

func (w *witness) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.t.Logf("%d requests; failures: %v", w.requests.Load(), w.failures)
	for _, what := range slices.Sorted(maps.Keys(w.samples)) {
		all := slices.Sorted(slices.Values(w.samples[what]))
		n := len(all)
		w.t.Logf("%-56s %7d samples, median %.3g, p99 %.3g, most %.3g", what, n, all[n/2], all[n*99/100], all[n-1])
	}
}
