package ends_test

import (
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ends"
)

const (
	ms     = time.Millisecond
	target = 200 * ms
)

func TestLifeFollowsTheSlowestButNotAStraggler(t *testing.T) {
	var w ends.Watch
	feed := func(n int, worked, held time.Duration) {
		for range n {
			w.Ended(worked, held, 0)
		}
	}
	expect := func(when string, life, hold time.Duration) {
		t.Helper()
		if w.Life(target) != life || w.Hold(0) != hold {
			t.Errorf("%s: life %v and hold %v, want %v and %v", when, w.Life(target), w.Hold(0), life, hold)
		}
	}
	expect("at first", 3*target, 30*time.Second)
	for range 10 {
		feed(500, 20*ms, 20*ms)
		feed(1, time.Hour, time.Hour)
	}
	expect("with a few that hang", 3*target, 30*time.Second)
	feed(20, 20*ms, time.Minute)
	expect("with slow clients", 3*target, 2*time.Minute)
	feed(10, time.Second, time.Minute)
	expect("with a slow service", 2*time.Second, 2*time.Minute)
	feed(300, 20*ms, 20*ms)
	expect("once it is quick again", 3*target, 30*time.Second)
	feed(50, 1<<62, 1<<62)
	expect("at most", ends.LongestLife, ends.LongestLife)
}

func TestSilenceNeedsTheNextPermitsLostToo(t *testing.T) {
	var w ends.Watch
	for i := range time.Duration(100) { // as when one caller crashes
		w.Expired(i*100*ms, 30*time.Second+i*100*ms)
	}
	if w.Silent() {
		t.Fatal("silent, though no permit since the first expiry has been lost")
	}
	w.Expired(31*time.Second, 61*time.Second)
	if !w.Silent() {
		t.Fatal("not silent")
	}
	w.Ended(ms, ms, 62*time.Second)
	w.Expired(62*time.Second, 92*time.Second)
	w.Expired(93*time.Second, 123*time.Second)
	if w.Silent() {
		t.Fatal("silent after an end and only two losses")
	}
}

func TestEchoesTellAHungServiceFromLostEnds(t *testing.T) {
	for _, echoesReturn := range []bool{true, false} {
		var w ends.Watch
		echoes := 0
		for now := time.Second; now < 5*time.Second; now += ms {
			w.Expired(now-3*target, now)
			if w.TakeEcho(now) && echoesReturn {
				echoes++
				w.Heard(now)
			}
		}
		if w.Silent() == echoesReturn || echoes > 16 {
			t.Errorf("%d echoes returned, and silent is %v", echoes, w.Silent())
		}
	}
}

func TestDoubtsAreEarned(t *testing.T) {
	earnedBy := func(held time.Duration) (doubts int) {
		var w ends.Watch
		for range 105 {
			for w.Ended(20*ms, held, 0); w.TakeDoubt(); {
				doubts++
			}
		}
		return doubts
	}
	if quick, slow := earnedBy(20*ms), earnedBy(time.Second); quick != 5 || slow < 105 {
		t.Errorf("105 quick clients earned %d, and as many slow ones %d", quick, slow)
	}
}
