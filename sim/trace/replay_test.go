package trace_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/trace"
)

func read(t *testing.T, text string, o trace.Options) *trace.Trace {
	t.Helper()
	tr, err := trace.Read(t.Context(), "test", strings.NewReader(text), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tr.Close() })
	return tr
}

// arrivals replays a trace with a mean work of a second, and checks the order.
func arrivals(t *testing.T, tr *trace.Trace, seed uint64) (all []sim.Arrival) {
	t.Helper()
	source, err := tr.Replay(time.Second)(seed)
	for last := time.Duration(0); err == nil; {
		var a sim.Arrival
		if a, err = source.Next(); err == nil {
			if a.At < last {
				t.Fatalf("arrival %d is at %v, after one at %v", len(all), a.At, last)
			}
			all, last = append(all, a), a.At
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return all
}

const minutes = "time,count\n2024-03-01 10:00,60\n2024-03-01 10:01,120\n2024-03-01 10:03,30\n2024-03-01 10:04,6\n"

func TestSeriesBecomesSeededArrivals(t *testing.T) {
	for _, c := range []struct {
		options trace.Options
		width   time.Duration
		want    []int
	}{
		{trace.Options{}, time.Minute, []int{60, 120, 0, 30, 6}},
		{trace.Options{Scale: 2.5}, time.Minute, []int{150, 300, 0, 75, 15}},
		{trace.Options{Speed: 6}, 10 * time.Second, []int{10, 20, 0, 5, 1}},
		{trace.Options{From: "1m", To: "2024-03-01 10:03:30"}, time.Minute, []int{120, 0, 15}},
	} {
		tr := read(t, minutes, c.options)
		all, got := arrivals(t, tr, 1), make([]int, len(c.want))
		for _, a := range all {
			got[a.At/c.width]++
		}
		if !slices.Equal(got, c.want) || tr.Summary.Requests != float64(len(all)) {
			t.Errorf("%+v: got %v of %v requests, want %v", c.options, got, tr.Summary.Requests, c.want)
		}
		if !slices.Equal(all, arrivals(t, tr, 1)) || slices.Equal(all, arrivals(t, tr, 2)) {
			t.Errorf("%+v: arrivals should depend on the seed and nothing else", c.options)
		}
	}
}

func TestRequestsKeepTheirCostWorkAndKey(t *testing.T) {
	const text = "time,in,out,user\n2.5,30,3,bob\n0.5,10,1,ann\n1.5,20,2,cy\n"
	o := trace.Options{Cost: "in", Work: "out", Key: "user"}
	want := []sim.Arrival{
		{At: 0, Cost: 10, Work: 500 * time.Millisecond, Key: "ann"},
		{At: time.Second, Cost: 20, Work: time.Second, Key: "cy"},
		{At: 2 * time.Second, Cost: 30, Work: 1500 * time.Millisecond, Key: "bob"},
	}
	if got := arrivals(t, read(t, text, o), 1); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	o.Scale = 3
	for i, a := range arrivals(t, read(t, text, o), 1) {
		if a.Key != want[i/3].Key || a.At < want[i/3].At {
			t.Errorf("scaled arrival %d is %v, want a copy of %v", i, a, want[i/3])
		}
	}
}

func TestLargeFilesMayBeInAnyOrder(t *testing.T) {
	const rows = 600_000 // enough for two runs on disk
	var text strings.Builder
	text.WriteString("time_ms,user\n")
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		text.WriteString(strconv.Itoa(n) + "," + strconv.Itoa(n%7) + "\n")
	}
	tr := read(t, text.String(), trace.Options{Key: "user"})
	// A run must leave the temporary file open for the next.
	s := &sim.Scenario{Arrivals: tr.Replay(0), Service: sim.Service{Workers: 1, Work: []sim.Work{{Mean: time.Microsecond}}}}
	if _, err := sim.Run(t.Context(), s, sim.Unlimited{}, sim.Options{}); err != nil {
		t.Fatal(err)
	}
	all := arrivals(t, tr, 1)
	if len(all) != rows {
		t.Fatalf("got %d arrivals, want %d", len(all), rows)
	}
	for n, a := range all {
		if a.At != time.Duration(n)*time.Millisecond || a.Key != strconv.Itoa(n%7) {
			t.Fatalf("arrival %d is %v", n, a)
		}
	}
}

func TestCounts(t *testing.T) {
	for step, want := range map[time.Duration]string{time.Minute: "[60 120 NaN 30 6]", 90 * time.Second: "[120 60 33 3]"} {
		var got []float64
		for count, err := range read(t, minutes, trace.Options{}).Counts(step) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, count)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("step %v: got %v, want %s", step, got, want)
		}
	}
}
