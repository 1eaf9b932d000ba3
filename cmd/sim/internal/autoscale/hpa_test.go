package autoscale

import "testing"

func TestHPAOnUtilisation(t *testing.T) {
	for _, c := range []struct {
		ratio                float64
		ready, current, want int
	}{
		{1.09, 10, 10, 10}, {0.91, 10, 10, 10}, {1.42, 10, 10, 15}, {0.5, 10, 10, 5},
		{1.42, 10, 15, 15}, {1.2, 10, 15, 15}, {1.42, 10, 11, 15},
	} {
		if got := new(hpa).forUtilisation(c.ratio, c.ready, c.current); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestHPABehaviour(t *testing.T) {
	var h hpa
	if small, large := h.settle(50, 2), h.settle(50, 10); small != 6 || large != 20 {
		t.Errorf("2 and 10 replicas grew to %d and %d, want 6 and 20", small, large)
	}
	syncs := 1
	for h.settle(5, 20) == 20 {
		syncs++
	}
	if syncs != 20 {
		t.Errorf("scaled down after %d syncs, want the 20 in five minutes", syncs)
	}
}
