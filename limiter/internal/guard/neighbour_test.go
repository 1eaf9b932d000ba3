package guard

import (
	"testing"
	"time"
)

// neighbouring returns two endpoints that share no workers. The heavy one usually has 10 in flight.
func neighbouring() (quick, heavy *endpoint) {
	all := &Neighbours{}
	quick, heavy = newEndpoint(10, 10*ms), newEndpoint(100, 125*ms)
	quick.Join(all, 0)
	heavy.Join(all, 0)
	quick.offer(100, 20*time.Second)
	quick.wait(time.Second)
	heavy.offer(80, 21*time.Second)
	return quick, heavy
}

// stall has the endpoint stop answering, for long enough to complain.
func (e *endpoint) stall() {
	e.hang(stallCount)
	e.wait(2 * target)
	e.Admits(0, e.now)
}

func TestAComplaintRestrainsTheHeaviestUntilItsLoadGoes(t *testing.T) {
	quick, heavy := neighbouring()
	heavy.burst(4)
	quick.stall()
	heavy.now = quick.now
	if heavy.burst(1) == 0 {
		t.Error("it admitted more than the stalled request found")
	}
	heavy.is(t, "after a complaint", Overloaded, Neighbour)
	heavy.flights = heavy.flights[:0]
	for heavy.inFlight > 0 {
		heavy.Leave(heavy.now)
	}
	heavy.offer(10, 2*unusedFor)
	heavy.is(t, "at a light load", Calm, Headroom)
}

func TestAnOldComplaintRestrainsNobody(t *testing.T) {
	quick, heavy := neighbouring()
	heavy.burst(4)
	quick.stall()
	heavy.wait(time.Hour)
	if refused := heavy.burst(30); refused > 0 {
		t.Errorf("it refused %d of a burst an hour after the complaint", refused)
	}
}

func TestARestraintThatCannotBeReachedEndsWithTheComplaints(t *testing.T) {
	quick, heavy := neighbouring()
	heavy.wait(time.Second)
	quick.now = heavy.now
	heavy.hang(14)
	quick.stall()
	heavy.wait(2 * target)
	heavy.offer(10, 2*unusedFor)
	if refused := heavy.offer(10, time.Minute); refused > 0 {
		t.Errorf("it refuses %.0f%% long after the only complaint", 100*refused)
	}
}

func TestOneStallCostsANeighbourOneRestraint(t *testing.T) {
	quick, heavy := neighbouring()
	heavy.burst(1)
	quick.hang(stallCount)
	refusedOver := func(d time.Duration) (refused int) {
		for range d / (50 * ms) {
			quick.wait(50 * ms)
			quick.Admits(0, quick.now)
			heavy.wait(50 * ms)
			refused += heavy.burst(4)
		}
		return refused
	}
	if refusedOver(time.Minute) == 0 {
		t.Fatal("the stall restrained nothing")
	}
	if refused := refusedOver(5 * time.Minute); refused > 0 {
		t.Errorf("it refused %d more for the same stall", refused)
	}
}

func TestNeighboursSeeARequestThatReturns(t *testing.T) {
	quick, heavy := neighbouring()
	heavy.wait(time.Second)
	heavy.hang(1)
	heavy.Leave(heavy.now)
	heavy.Return()
	if others := quick.Enter(false, heavy.now).others; others != 1 {
		t.Errorf("a request found %d of its neighbour's in flight, want 1", others)
	}
}
