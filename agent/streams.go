package agent

import (
	"log/slog"

	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/wire"
)

const (
	// mixSample requests are enough to say what kind of traffic a policy has.
	mixSample = 20
	// mostTimed is the share of whole answers, such as health checks and lists of models, in traffic
	// that still counts as all streams.
	mostTimed = 0.1
)

// streamMix finds a p99 objective that protects nothing, because streams are not timed.
type streamMix struct {
	streams, timed uint64 // the limiter's counts when the sample began
	allStreams     bool
	logged         bool
}

// reviewStreamsLocked reports whether it has changed its mind about l.
func (a *Agent) reviewStreamsLocked(l *Limiter) (changed bool) {
	mix, was := &l.mix, l.mix.allStreams
	streams := handle.Streams(l).Load()
	if params := l.core.Params(); params.Target == 0 || params.FirstToken {
		mix.streams, mix.allStreams = streams, false
		return was
	}
	if streams == mix.streams && !was {
		return false
	}
	var timed uint64
	for _, n := range l.Stats().Latency.Counts {
		timed += n
	}
	sample := streams - mix.streams + timed - mix.timed
	if sample < mixSample {
		return false
	}
	mix.allStreams = float64(timed-mix.timed) <= mostTimed*float64(sample)
	mix.streams, mix.timed = streams, timed
	if mix.allStreams && !mix.logged {
		mix.logged = true
		a.logLaterLocked(slog.LevelWarn, wire.AllStreamsAdvice, "policy", l.name)
	}
	return mix.allStreams != was
}
