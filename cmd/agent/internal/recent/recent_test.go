package recent

import "testing"

func TestSetIsBounded(t *testing.T) {
	const values = generation*3 + 1
	s := NewSet[int]()
	for i := range values {
		s.Add(i)
	}
	if size := len(s.newer) + len(s.older); size > 2*generation || s.Has(0) {
		t.Errorf("it holds %d values", size)
	}
	if !s.Has(values - generation) {
		t.Error("it forgot a value too soon")
	}
}
