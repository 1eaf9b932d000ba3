package refusals_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/agent/internal/refusals"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter"
)

func TestRecentKeepsEveryField(t *testing.T) {
	const epoch = 1.8e9 * time.Second
	var recent refusals.Recent
	for reason := limiter.OverRate; int(reason) < verdict.Reasons; reason++ {
		for priority := limiter.Low; priority <= limiter.Critical; priority++ {
			recent.Add("ann", priority, reason, epoch)
			e := recent.Of("ann")
			if e.Reason() != reason || e.Priority() != priority || e.Age(epoch+time.Hour) != time.Hour {
				t.Errorf("%v at %v came back as %x", reason, priority, e)
			}
		}
	}
	recent.Add("", limiter.Normal, limiter.Overloaded, epoch)
	if recent.Latest().Reason() != limiter.Overloaded || recent.Of("bob").Reason() != limiter.Admitted {
		t.Errorf("the latest is %x, and a key that was never refused has %x", recent.Latest(), recent.Of("bob"))
	}
}

func TestAFloodCrowdsNothingOutOfTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const policies, seconds = 150, 60
		var out testkit.Log
		log, turns := refusals.NewLog(), make([]refusals.Turns, policies)
		go log.Run(t.Context(), slog.New(slog.NewTextHandler(&out, nil)))
		const key = "key_0123456789abcdef0123456789ab"
		for tick := range seconds * 10 {
			for i := range turns {
				log.Offer(&turns[i], fmt.Sprint("p", i), key, limiter.Normal, limiter.OverRate)
			}
			if tick == 100 {
				log.Offer(&turns[0], "p0", key, limiter.Normal, limiter.Blocked)
			}
			time.Sleep(time.Second / 10)
		}
		synctest.Wait()
		if lines := strings.Count(out.String(), "\n"); lines > seconds*10+1 {
			t.Errorf("%d lines in %d seconds", lines, seconds)
		}
		for i := range policies {
			if n := strings.Count(out.String(), fmt.Sprintf("policy=p%d reason=rate", i)); n < 3 || n > seconds/10 {
				t.Errorf("p%d had %d turns", i, n)
			}
		}
		if !out.Has("policy=p0 reason=blocked priority=normal key=key_***89ab") || out.Has("0123") {
			t.Error("the one block is missing, or a key is not masked")
		}
	})
}

type stuck struct{ context.Context }

func (s stuck) Write(p []byte) (int, error) {
	<-s.Done()
	return len(p), nil
}

// If Offer waited, the bubble would report a deadlock.
func TestAStuckLoggerHoldsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, turns := refusals.NewLog(), make([]refusals.Turns, 100)
		go log.Run(t.Context(), slog.New(slog.NewTextHandler(stuck{t.Context()}, nil)))
		const key = "ann"
		for i := range turns {
			log.Offer(&turns[i], "p", key, limiter.Normal, limiter.OverRate)
			synctest.Wait()
		}
		if n := testing.AllocsPerRun(10, func() { log.Offer(&turns[0], "p", key, limiter.Normal, limiter.OverRate) }); n > 0 {
			t.Errorf("a refusal out of turn makes %v allocations", n)
		}
	})
}
