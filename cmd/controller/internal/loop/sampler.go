package loop

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const noSource = "there is no source of signals: give --prometheus.url or --scrape.target"

// Reader gives readings by policy name and then signal name. It reports a failure in each Reading.
type Reader interface {
	Read(ctx context.Context, policies []policy.Policy) map[string]map[string]adaptive.Reading
}

// sampler reads signals beside the loop, which therefore never waits for them.
type sampler struct {
	reader Reader
	last   atomic.Pointer[sample]
}

// sample is the result of one read of every signal.
type sample struct {
	// at is when the read began. Ages err on the old side, so no cut counts as seen before it was.
	at       time.Time
	values   map[series]adaptive.Reading
	whenNone string // why a signal that is not in values is missing
}

// series includes the query, so that an edited signal never gets its predecessor's reading.
type series struct{ policy, signal, query string }

func (s *sampler) run(ctx context.Context, file *policyFile) {
	if s.reader == nil {
		return
	}
	for ticks := time.Tick(adaptive.Tick); ctx.Err() == nil; await(ctx, ticks) {
		s.read(ctx, file.starts())
	}
}

func (s *sampler) read(ctx context.Context, starts map[string]*wire.Setting) {
	var policies []policy.Policy
	for _, start := range starts {
		if start.Policy.Adapt != nil {
			policies = append(policies, start.Policy)
		}
	}
	if len(policies) == 0 {
		return
	}
	next := newSample()
	readings := s.reader.Read(ctx, policies)
	for _, p := range policies {
		for _, signal := range p.Signals() {
			if reading, ok := readings[p.Name][signal.Name]; ok {
				next.values[series{p.Name, signal.Name, signal.Query}] = reading
			}
		}
	}
	s.last.Store(next)
}

func newSample() *sample {
	return &sample{at: time.Now(), values: map[series]adaptive.Reading{}, whenNone: "not read yet"}
}

func (s *sampler) latest() *sample {
	if s.reader == nil {
		return &sample{whenNone: noSource}
	}
	if last := s.last.Load(); last != nil {
		return last
	}
	return newSample()
}

// readings has an entry for each of the policy's signals, aged to now.
func (s *sample) readings(p *policy.Policy, now time.Time) map[string]adaptive.Reading {
	readings := map[string]adaptive.Reading{}
	for _, signal := range p.Signals() {
		reading, ok := s.values[series{p.Name, signal.Name, signal.Query}]
		if ok {
			reading.Age += max(0, now.Sub(s.at))
		} else {
			reading.Missing = s.whenNone
		}
		readings[signal.Name] = reading
	}
	return readings
}
