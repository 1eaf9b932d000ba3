package topkeys

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestHeavyKeyIsFoundInAFloodOfOthers(t *testing.T) {
	var s Sketch
	for i := range 1_000_000 {
		if i%5 == 0 {
			s.Add("192.0.2.77")
		} else {
			s.Add(strconv.Itoa(i))
		}
	}
	if len(s.counts) > counters || s.samples > 20*stage {
		t.Errorf("%d counters and %d samples", len(s.counts), s.samples)
	}
	if changed, top := s.Turn(), s.Top(); !changed || len(top) != 1 || top[0].Key != "192.0.2.*" || math.Abs(top[0].Rate/20_000-1) > 0.4 {
		t.Errorf("changed is %v, and the top is %v", changed, top)
	}
}

func TestOnlyARealChangeIsNews(t *testing.T) {
	var s Sketch
	random := rand.New(rand.NewPCG(1, 2))
	window := func(extra int) bool {
		for range 1000 { // more equal keys than are listed
			s.Add(fmt.Sprintf("10.0.%d.1", random.IntN(12)))
		}
		for range extra {
			s.Add("192.0.2.77")
		}
		return s.Turn()
	}
	window(0)
	for i := range 200 {
		if window(0) {
			t.Fatalf("steady window %d changed the list to %v", i, s.Top())
		}
	}
	if !window(1000) || s.Top()[0].Key != "192.0.2.*" {
		t.Errorf("after a new heavy key the top is %v", s.Top())
	}
	changes := 0
	for range linger {
		if s.Turn() {
			changes++
		}
	}
	if changes != 1 || s.Top() != nil || !s.Idle() {
		t.Errorf("with no refusals: %d changes, and the top is %v", changes, s.Top())
	}
}
