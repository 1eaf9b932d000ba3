package agent

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

func (f *fixture) shown(l *Limiter) wire.Load {
	f.mu.Lock()
	defer f.mu.Unlock()
	return l.control.Report().Shown()
}

func TestShownLoadAgreesWithTheAnswersAndEndsWithThem(t *testing.T) {
	const prompt = 9 * time.Second // leaves one for etcd and a page
	for name, c := range map[string]struct {
		policy           string
		gap, span, stops time.Duration
	}{
		"12/s against 5/s":        {"rate: 5/s", time.Second / 12, time.Minute, prompt},
		"a fast flood":            {"rate: 100/s", 2 * time.Millisecond, 20 * time.Second, prompt},
		"5/m for each key":        {"rate: 5/m, key: ip, scope: instance", 2500 * time.Millisecond, 15 * time.Minute, prompt},
		"a blocked key":           {"rate: 5/m, key: ip, scope: instance, exceptions: [{key: 10.0.0.1, block: true}]", time.Second / 8, time.Minute, prompt},
		"one every three seconds": {"rate: 5/s", 3 * time.Second, time.Minute, prompt},
		"one a minute":            {"rate: 5/s", time.Minute, 5 * time.Minute, 2*time.Minute + prompt},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := startWith(t, "name: p, "+c.policy)
				l := a.Limiter("p")
				var admitted, refused float64
				for range c.span / c.gap {
					time.Sleep(c.gap)
					if l.AllowKey("10.0.0.1") {
						admitted += 1 / c.span.Seconds()
					} else {
						refused += 1 / c.span.Seconds()
					}
				}
				time.Sleep(time.Second)
				got := a.shown(l)
				if math.Abs(got.Admitted-admitted) > admitted/10 || math.Abs(got.Offered-got.Admitted-refused) > refused/10 {
					t.Errorf("shown %+v, but %v/s were admitted and %v/s refused", got, admitted, refused)
				}
				time.Sleep(c.stops - time.Second)
				if got := a.shown(l); got != (wire.Load{}) {
					t.Errorf("shown %+v, %v after the last request", got, c.stops)
				}
			})
		})
	}
}

func TestShownRefusalsEndThoughTrafficGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startWith(t, "name: p, rate: 100/s")
		l := a.Limiter("p")
		send := func(perSecond, seconds int) {
			for range perSecond * seconds {
				l.Allow()
				time.Sleep(time.Second / time.Duration(perSecond))
			}
		}
		send(150, 30)
		send(70, 9)
		if got := a.shown(l); got.Offered != got.Admitted || math.Abs(got.Admitted-70) > 7 {
			t.Errorf("shown %+v, want 70/s and no refusals", got)
		}
	})
}
