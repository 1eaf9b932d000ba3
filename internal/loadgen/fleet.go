package loadgen

import (
	"context"
	"net/http"
	"time"
)

// Fleet is a Scenario's instances, each a Pool.
type Fleet struct {
	// Addrs has each instance's host:port.
	Addrs []string
	pools []*Pool
}

// StartFleet calls serve with the work of each instance. Stopping what serve starts is left to the caller.
func StartFleet(s Scenario, serve func(work http.Handler) (addr string, err error)) (*Fleet, error) {
	f := new(Fleet)
	for range s.Instances {
		pool := NewPool(s.Workers, s.ServiceTime)
		addr, err := serve(pool)
		if err != nil {
			return nil, err
		}
		f.Addrs, f.pools = append(f.Addrs, addr), append(f.pools, pool)
	}
	return f, nil
}

// Play runs one phase, and returns when it began and ended.
func (f *Fleet) Play(ctx context.Context, load *Load, phase Phase) (from, to time.Time) {
	for _, pool := range f.pools {
		pool.SetWorkers(phase.Workers)
	}
	from = time.Now()
	load.Offer(ctx, f.Addrs, phase.Offered, phase.Duration)
	return from, time.Now()
}
