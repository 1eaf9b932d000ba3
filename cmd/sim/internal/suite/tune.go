package suite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/flyball/flyball/cmd/sim/internal/rivals"
	"github.com/flyball/flyball/sim"
)

// Tune searches, for each rival, for the single tuning that loses the least goodput over the cases
// on seed 1. It moves one knob at a time, along its values for as long as that helps, until no
// knob does. Gateway cases are left out, as they are from a Report's means.
func Tune(ctx context.Context, cases []Case, laws []rivals.Rival, progress func(done int64)) (*Tunings, error) {
	var bench []benchmark
	for _, c := range cases {
		if !c.Gateway {
			bench = append(bench, benchmark{scenario: &c.Scenario})
		}
	}
	err := inParallel(ctx, len(bench), nil, func(ctx context.Context, i int) (err error) {
		bench[i].reference, err = sim.Clairvoyant(ctx, bench[i].scenario, sim.Options{Seed: 1})
		return err
	})
	if err != nil {
		return nil, err
	}
	found := make([]rivals.Tuning, len(laws))
	err = inParallel(ctx, len(laws), progress, func(ctx context.Context, i int) error {
		s := search{rival: laws[i], bench: slices.Clone(bench), least: math.Inf(1), tried: map[string]bool{}}
		s.descend(ctx)
		found[i] = s.best
		return s.err
	})
	tunings := &Tunings{Version: 1, Rivals: map[string]rivals.Tuning{}}
	for i, r := range laws {
		if len(r.Knobs) > 0 {
			tunings.Rivals[r.Name] = found[i]
		}
	}
	return tunings, err
}

// benchmark is a case that tunings are tried on.
type benchmark struct {
	scenario  *sim.Scenario
	reference *sim.Result
	lost      float64 // under the best tuning so far
}

// search is the state of Tune for one rival.
type search struct {
	rival rivals.Rival
	bench []benchmark
	best  rivals.Tuning
	least float64 // the sum of the best tuning's losses
	tried map[string]bool
	err   error
}

func (s *search) descend(ctx context.Context) {
	first := rivals.Tuning{}
	for _, knob := range s.rival.Knobs {
		first[knob.Name] = knob.First
	}
	for improved := len(first) > 0 && s.try(ctx, first); improved; {
		improved = false
		for _, knob := range s.rival.Knobs {
			improved = s.slide(ctx, knob, +1) || s.slide(ctx, knob, -1) || improved
		}
	}
}

// slide moves one knob in one direction, for as long as each step helps.
func (s *search) slide(ctx context.Context, knob rivals.Knob, direction int) (improved bool) {
	for i := slices.Index(knob.Values, s.best[knob.Name]) + direction; i >= 0 && i < len(knob.Values); i += direction {
		next := maps.Clone(s.best)
		next[knob.Name] = knob.Values[i]
		if !s.try(ctx, next) {
			break
		}
		improved = true
	}
	return improved
}

// worthwhile is the least gain, in mean lost goodput, that is not taken for chance.
const worthwhile = 0.0002

// try keeps a tuning if it is the best so far. It gives up as soon as it cannot be.
func (s *search) try(ctx context.Context, t rivals.Tuning) bool {
	key := fmt.Sprint(t)
	if s.tried[key] || s.err != nil {
		return false
	}
	s.tried[key] = true
	bench, total := slices.Clone(s.bench), 0.0
	for i := range bench {
		b := &bench[i]
		result, err := sim.Run(ctx, b.scenario, s.rival.With(t), sim.Options{Seed: 1})
		if err != nil {
			s.err = err
			return false
		}
		b.lost = result.Lost(b.reference)
		total += b.lost
		if total > s.least-worthwhile*float64(len(bench)) {
			return false
		}
	}
	// A try ends once its losses pass the best total, so put first the cases that lose most for their cost.
	slices.SortStableFunc(bench, func(a, b benchmark) int { return cmp.Compare(b.yield(), a.yield()) })
	s.bench, s.best, s.least = bench, t, total
	return true
}

// yield is the loss for each simulated request. The half percent ranks lossless cases by their size.
func (b *benchmark) yield() float64 { return (b.lost + 0.005) / float64(b.reference.Offered+1) }
