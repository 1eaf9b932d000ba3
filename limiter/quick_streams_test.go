package limiter_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
)

type quickStream struct {
	ticket       limiter.Ticket
	tokens, sent int
	due          time.Duration // of the next token
}

// overloadQuickStreams offers three times its capacity to a server with a batch of 32, whose streams last about as long as
// the target, and to a guard that knows nothing of it. It leaves out the requests of the first 4 s.
func overloadQuickStreams(t *testing.T, seed uint64) (goodput, lateShare float64) {
	const (
		slots, meanTokens        = 32, 30
		emptyStep, stepEach      = 10 * time.Millisecond, 500 * time.Microsecond
		target, settling, length = 700 * time.Millisecond, 4 * time.Second, 20 * time.Second
		tokensPerSecond          = slots * float64(time.Second) / float64(emptyStep+slots*stepEach)
	)
	params := streamParams()
	params.Target = target
	l, random := mustNew(t, params), rand.New(rand.NewPCG(seed, 0))
	var streams []*quickStream // in the order that they came, so the batch is the first of them
	var arrival time.Duration
	var first, late, goodTokens float64
	for now := time.Duration(0); now < length || len(streams) > 0; now += time.Millisecond {
		for ; arrival <= now && now < length; arrival += time.Duration(random.ExpFloat64() * meanTokens / (3 * tokensPerSecond) * 1e9) {
			tokens := 5 + random.IntN(2*meanTokens-9)
			if ticket, v := l.Acquire(limiter.Request{}, now); !v.Refused() {
				streams = append(streams, &quickStream{ticket: ticket, tokens: tokens})
			}
		}
		batch := streams[:min(len(streams), slots)]
		for _, s := range batch {
			if s.due > now {
				continue
			}
			began := s.due > 0
			s.due = now + emptyStep + time.Duration(len(batch))*stepEach
			if !began {
				continue
			}
			if s.sent == 0 && s.ticket.Start >= settling {
				first++
				if now-s.ticket.Start > target {
					late++
				} else {
					goodTokens += float64(s.tokens)
				}
			}
			l.FirstToken(&s.ticket, now)
			s.sent++
			if s.sent == s.tokens {
				l.Done(&s.ticket, now)
			}
		}
		streams = slices.DeleteFunc(streams, func(s *quickStream) bool { return s.sent == s.tokens })
	}
	return goodTokens / (length - settling).Seconds() / tokensPerSecond, late / first
}

func TestOneBacklogDoesNotCutTheCeilingAgainAndAgain(t *testing.T) {
	for seed := range uint64(100) {
		goodput, late := overloadQuickStreams(t, seed)
		if goodput < 0.95 || late > 0.01 {
			t.Errorf("seed %d: goodput is %.1f%% of capacity, and %.1f%% are late", seed, 100*goodput, 100*late)
		}
	}
}
