package guard

import "time"

// round is the answers since the guard last learned anything.
type round struct {
	start, nextLook time.Duration
	all             moments
	quiet           moments // those that met no queue
	crowd           float64 // the numbers in flight that each is put down to, summed
	explained       float64 // the most that each could be put down to, summed
	idle            float64 // the shares of the service that each found unused, summed
	refused         float64

	// These are set when it ends.
	end  time.Duration
	left float64 // in flight
}

func (r *round) add(latency, crowd, explained float64, quiet bool) {
	r.all.add(latency)
	r.crowd += crowd
	r.explained += explained
	if quiet {
		r.quiet.add(latency)
	}
}

// pace is the seconds of latency for each request in flight: by Little's law, one over the throughput.
// It pairs each latency with the load that caused it, so idle time does not dilute it.
func (r *round) pace() float64 { return r.all.mean() * r.all.count / min(r.crowd, r.explained) }
