package signals

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// lookback is Prometheus's own: a series with no sample in this long has ended.
	lookback = model.Duration(5 * time.Minute)
	// rediscoverEvery is how soon a change of scrape interval is noticed.
	rediscoverEvery = time.Minute
	oldestLabel     = "flyball_oldest"
)

// origin is a selector in a query, and the timing of its samples. A result's own timestamp tells
// nothing of that: it is always the time of the query.
type origin struct {
	selector
	byPolicy bool
	cluster  cluster
	// native is what a server that converts histograms to native ones stores in the selector's place.
	native *selector

	// ages holds the age of the newest sample, by policy or under "". It is empty if nothing matches,
	// and nil if the selector cannot be probed.
	ages   map[string]time.Duration
	newest time.Time
	// oldest is the age of the latest sample of the series that is next to be scraped.
	oldest time.Duration

	interval   time.Duration
	discovered time.Time
}

// probe brings the origin up to date. Ages are by the server's clock alone, so skew does not matter.
func (p *Prometheus) probe(ctx context.Context, o *origin) error {
	grouping := ""
	if o.byPolicy {
		grouping = policyLabel
	}
	times := fmt.Sprintf("timestamp(%v)", o.selector)
	if o.native != nil {
		times += fmt.Sprintf(" or timestamp(%v)", o.native)
	}
	times = o.cluster.only(times)
	stamps, err := p.instant(ctx, fmt.Sprintf(`max by (%s) (%s) or label_replace(min(%[2]s), %q, "1", "", "")`, grouping, times, oldestLabel), time.Time{})
	if err != nil {
		return err
	}
	o.ages, o.newest = map[string]time.Duration{}, time.Time{}
	for _, s := range stamps {
		sampled := time.UnixMilli(int64(math.Round(float64(s.Value) * 1000)))
		age := max(0, s.Timestamp.Time().Sub(sampled))
		if s.Metric[oldestLabel] != "" {
			o.oldest = age
			continue
		}
		o.ages[string(s.Metric[policyLabel])] = age + o.offset
		if sampled.After(o.newest) {
			o.newest = sampled
		}
	}
	since := p.now().Sub(o.discovered)
	overdue := o.oldest > 2*o.interval && since > 2*o.interval
	if len(o.ages) > 0 && (o.interval == 0 || overdue || since > rediscoverEvery) {
		return p.discover(ctx, o)
	}
	return nil
}

// discover measures the scrape interval on the raw samples of one series. It takes the one with the
// fewest, so that a fleet scraped at several intervals gets a window that fits the slowest.
func (p *Prometheus) discover(ctx context.Context, o *origin) error {
	fewestSamples := func(s selector) string {
		return "bottomk(1, " + o.cluster.only(fmt.Sprintf("count_over_time(%v[%v]) > 1 and %[1]v", s, lookback)) + ")"
	}
	stored := o.selector
	sparsest, err := p.instant(ctx, fewestSamples(stored), time.Time{})
	if err == nil && len(sparsest) == 0 && o.native != nil {
		stored = *o.native
		sparsest, err = p.instant(ctx, fewestSamples(stored), time.Time{})
	}
	if err != nil || len(sparsest) == 0 {
		return err
	}
	raw, err := p.query(ctx, fmt.Sprintf("%v[%v]", stored.with(sparsest[0].Metric), lookback), time.Time{})
	if err != nil {
		return err
	}
	matrix, _ := raw.(model.Matrix)
	var slowest time.Duration
	for _, series := range matrix {
		slowest = max(slowest, typicalGap(series))
	}
	if slowest > 0 {
		o.interval, o.discovered = slowest, p.now()
	}
	return nil
}

// typicalGap is the median of the last few gaps between samples, which a missed scrape does not move.
func typicalGap(series *model.SampleStream) time.Duration {
	var times []model.Time
	for _, s := range series.Values {
		times = append(times, s.Timestamp)
	}
	for _, h := range series.Histograms {
		times = append(times, h.Timestamp)
	}
	slices.Sort(times)
	const recent = 5
	var gaps []time.Duration
	for i := max(1, len(times)-recent); i < len(times); i++ {
		gaps = append(gaps, times[i].Sub(times[i-1]))
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2].Round(10 * time.Millisecond)
}
