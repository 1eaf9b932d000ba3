package suite

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/flyball/flyball/sim"
)

// Replay gives a trace's arrivals, with any work that they carry scaled to a mean.
type Replay func(meanWork time.Duration) func(seed uint64) (sim.Source, error)

// Overload puts a trace in front of three services, whose capacities make its mean rate one,
// one and a half, and three times what they can finish. Each has two instances of eight workers,
// and a target of twice the p99 of its work.
func Overload(name string, meanRate float64, replay Replay) ([]Case, error) {
	if !(meanRate > 0) {
		return nil, errors.New("the trace has no rate: it is empty, or spans no time")
	}
	const instances, workers = 2, 8
	var cases []Case
	for _, load := range []float64{1, 1.5, 3} {
		mean := times(sec, min(instances*workers*load/meanRate, 3600))
		s := sim.Scenario{Service: pool(instances, workers, mean, 0.5), Arrivals: replay(mean)}
		work, err := sampleWork(s.Arrivals)
		if err != nil {
			return nil, err
		}
		if len(work) > 0 {
			s.Service.Work = work
		}
		if s.UnloadedP99() > time.Minute {
			return nil, fmt.Errorf("at %.3g requests a second, only calls of minutes would overload the service: scale the trace up", meanRate)
		}
		c := newCase(fmt.Sprintf("%s-x%v", name, load), "", s.Service, 2*s.UnloadedP99())
		c.Arrivals, c.Metrics.ScrapeInterval = s.Arrivals, 0 // zero is the default interval
		c.Description = describe(&c)
		cases = append(cases, c)
	}
	return cases, nil
}

// sampleWork describes the work in a trace's first arrivals as a mix of constants. It is empty
// if they carry none.
func sampleWork(open func(uint64) (sim.Source, error)) ([]sim.Work, error) {
	const most, kinds = 200_000, 200
	source, err := open(1)
	if err != nil {
		return nil, err
	}
	if closer, ok := source.(io.Closer); ok {
		defer closer.Close()
	}
	var sample []time.Duration
	for range most {
		a, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if a.Work > 0 {
			sample = append(sample, a.Work)
		}
	}
	slices.Sort(sample)
	var mix []sim.Work
	for part := range slices.Chunk(sample, 1+len(sample)/kinds) {
		var sum time.Duration
		for _, work := range part {
			sum += work
		}
		mix = append(mix, sim.Work{Share: float64(len(part)), Mean: sum / time.Duration(len(part))})
	}
	return mix, nil
}
