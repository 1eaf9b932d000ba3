package adaptive

import (
	"math"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
)

const (
	// A change in load is worth a write to etcd when it is this large and is not chance.
	materialChange = 0.1
	materialSigmas = 4.5
	// longestSpan is the most measurements that a load is taken over: half a minute.
	longestSpan = 64
	// sleepAfter measurements with no traffic, even the longest span holds none, and there is no more to learn.
	sleepAfter = 70
	// recountEvery measurements, an idle limiter's keys are counted, to see if Tidy has work left.
	recountEvery = 64

	// Traffic has stopped when missedRequests are overdue at the measured load, so that the gaps in a
	// trickle do not count. That takes from soonestStop to latestStop.
	missedRequests = 6
	soonestStop    = 5 * time.Second
	latestStop     = 30 * time.Second
)

// meter turns a limiter's running counts into the load that the law acts on. The load follows a surge
// at once, but steady traffic, however noisy, leaves it alone. An idle limiter is not asked for its
// Stats, so that an idle agent costs the same with any number of policies.
type meter struct {
	guarded bool // the policy has a p99 objective

	stats   limiter.Stats // the latest read
	history []totals      // since level was measured, oldest first
	level   wire.Load     // as of the last material change
	load    wire.Load     // level, or zero once the traffic has stopped
	answers answerGauges

	quiet   int // measurements since the last traffic
	awaited int // measurements left until the traffic counts as stopped
}

// totals are a limiter's counts at one time.
type totals struct {
	at       time.Duration
	requests float64
	cost     wire.Load
}

func (m *meter) stopped() bool { return m.awaited == 0 }

// asleep reports whether further steps would change nothing. With no load to take back, only a guard,
// which is shown at rest once traffic has stopped, must wait for that.
func (m *meter) asleep() bool {
	return m.quiet >= sleepAfter && (m.stopped() || !m.guarded) && m.stats.Keys == 0
}

// step brings stats and load up to date.
func (m *meter) step(l *limiter.Limiter, busy bool, now time.Duration) {
	m.quiet++
	if busy || m.stats.Queued > 0 {
		if m.quiet > sleepAfter {
			// Fill in the last idle moments, or this load would be spread over the whole sleep.
			m.measure(now - 2*MeasureEvery)
			m.measure(now - MeasureEvery)
		}
		m.quiet = 0
	}
	// A request marks its limiter busy before it is counted, hence the one extra read.
	if m.quiet <= 1 || m.stats.Keys > 0 && m.quiet%recountEvery == 0 {
		m.stats = l.Stats(now)
	}
	if m.quiet <= sleepAfter {
		m.measure(now)
		m.load = m.level
	}
	m.awaited = max(0, m.awaited-1)
	if m.quiet == 0 {
		m.awaited = int(timeToStop(m.load) / MeasureEvery)
	}
	if m.stopped() {
		m.load = wire.Load{} // measure cannot tell a last small step down from chance
	}
	if m.quiet == 2 && m.load.Offered == 0 {
		m.quiet = sleepAfter // there is no reported load to take back
	}
}

// timeToStop is how long a load must be absent to have stopped.
func timeToStop(load wire.Load) time.Duration {
	if load.Offered*latestStop.Seconds() <= missedRequests {
		return latestStop
	}
	return max(soonestStop, time.Duration(missedRequests/load.Offered*float64(time.Second)))
}

// measure adds stats to the history, and moves level if they show a material change.
func (m *meter) measure(now time.Duration) {
	stats := &m.stats
	latest := totals{at: now}
	for r, cost := range stats.Cost {
		if why := limiter.Reason(r); why != limiter.Blocked && why != limiter.Shed && why != limiter.BadCost {
			latest.requests += float64(stats.Requests[r] + stats.Shadowed[r])
			latest.cost.Offered += cost
		}
	}
	latest.cost.Admitted, latest.cost.Throttled = stats.Cost[limiter.Admitted], stats.Cost[limiter.OverRate]+stats.AwaitedRate
	m.history = append(m.history[max(0, len(m.history)-longestSpan):], latest)

	// Short spans catch a surge at once; long ones catch a drift, and correct a hasty report.
	for span := 2; span < len(m.history); span *= 2 {
		load, sigma := between(m.history[len(m.history)-1-span], latest, m.level.Offered)
		load.Timed = m.guarded && load.Throttled > 0 && stats.Latency.Sum > 0
		// A trickle of refusals is too small a change to be material, but its end must be heard.
		ended := span == longestSpan && m.level.Throttled > 0 && load.Throttled == 0
		if ended || material(m.level, load, sigma) {
			m.level = load
			m.history = append(m.history[:0], latest)
			return
		}
	}
}

// between gives the mean load from a to b, and its standard error were arrivals random at the
// greater of that rate and the expected one.
func between(a, b totals, expected float64) (load wire.Load, sigma float64) {
	seconds := (b.at - a.at).Seconds()
	if seconds <= 0 {
		return wire.Load{}, math.Inf(1)
	}
	load = wire.Load{
		Offered:   max(0, b.cost.Offered-a.cost.Offered) / seconds,
		Admitted:  max(0, b.cost.Admitted-a.cost.Admitted) / seconds,
		Throttled: max(0, b.cost.Throttled-a.cost.Throttled) / seconds,
	}
	unit := 1.0
	if requests := b.requests - a.requests; requests > 0 {
		unit = load.Offered * seconds / requests
	}
	return load, math.Sqrt(max(load.Offered, expected) * unit / seconds)
}

// material reports whether a load differs from the old one by enough to tell the controller.
func material(old, load wire.Load, sigma float64) bool {
	differs := func(a, b, scale, sigma float64) bool {
		return math.Abs(a-b) > max(materialChange*scale, materialSigmas*sigma)
	}
	offered, admitted := max(old.Offered, load.Offered), max(old.Admitted, load.Admitted)
	if offered == 0 {
		return false
	}
	noise := func(part float64) float64 { return sigma * math.Sqrt(part/offered) }
	throttled := max(old.Throttled, load.Throttled)
	if old.Shedding() != load.Shedding() && differs(old.Shed(), load.Shed(), admitted, noise(max(old.Shed(), load.Shed()))) {
		return true
	}
	return differs(old.Offered, load.Offered, offered, sigma) ||
		old.Throttled > 0 && !old.Timed && load.Timed ||
		differs(old.Admitted, load.Admitted, admitted, noise(admitted)) ||
		// The controller must hear when the rate starts or stops holding demand back.
		min(old.Throttled, load.Throttled) == 0 && differs(old.Throttled, load.Throttled, offered/10, noise(throttled))
}
