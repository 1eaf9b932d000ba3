package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/flyball/flyball/limiter"
)

// admit puts a request to its instance's limiter. For one that must wait it reports false and sets
// held; a timer then stands in for the goroutine that would block.
func (f *fleet) admit(r *Request, now time.Duration) bool {
	a := &f.agents[r.Instance]
	a.busy = true
	req := limiter.Request{Key: f.setting.Policy.Key.Spell(r.arrival.Key), Cost: r.arrival.Cost, MaxWait: cmp.Or(r.endpoint.part.Clients.Timeout, limiter.Forever)}
	req.Key = a.limiter.Params().KeyFor(req.Key, netip.Addr{})
	var v limiter.Verdict
	if f.checks || a.watch.Silent() {
		v = a.limiter.Check(req, now)
	} else {
		r.ticket, v = a.limiter.Acquire(req, now)
	}
	switch {
	case r.ticket.Queued():
		r.held, a.queued = true, append(a.queued, r)
		f.exporter.instances[r.Instance].held++
		f.sleep(a, r, v.Wait)
	case v.Refused():
		if f.gateway != nil {
			f.gateway.refused(a)
		}
	case v.Wait > 0:
		r.held = true
		f.admitAt(now+v.Wait, a, r)
	default:
		if v.Shadowed != limiter.Admitted {
			r.endpoint.counts.Shadowed++
		}
		return true
	}
	return false
}

// admitAt holds a request back until its turn.
func (f *fleet) admitAt(turn time.Duration, a *agent, r *Request) {
	f.w.at(turn, func() {
		a.limiter.Resume(&r.ticket, turn)
		f.w.admit(r)
	})
}

func (f *fleet) done(r *Request, now time.Duration) {
	a := &f.agents[r.Instance]
	switch {
	case f.gateway != nil:
		f.gateway.end(r)
	case r.endpoint.service.Model != nil:
		a.limiter.Drop(&r.ticket, now)
	default:
		a.limiter.Done(&r.ticket, now)
	}
	f.wake(a)
}

// sleep polls a queued request after a wait, unless something does so sooner.
func (f *fleet) sleep(a *agent, r *Request, wait time.Duration) {
	r.serial++ // which cancels an earlier sleep
	serial := r.serial
	f.w.at(f.w.now+min(max(wait, 1), maxDuration), func() {
		if r.serial == serial {
			f.poll(a, r)
			f.wake(a)
		}
	})
}

// wake polls the queued requests that the limiter has signalled.
func (f *fleet) wake(a *agent) {
	for i := 0; i < len(a.queued); i++ {
		select {
		case <-a.queued[i].ticket.Wake():
			f.poll(a, a.queued[i])
			i = -1
		default:
			if f.setting.Policy.Key.IsZero() {
				return // there is one lane, and only its head is ever signalled
			}
		}
	}
}

func (f *fleet) poll(a *agent, r *Request) {
	v := a.limiter.Poll(&r.ticket, f.w.now)
	if r.ticket.Queued() {
		f.sleep(a, r, v.Wait)
		return
	}
	r.serial++
	i := slices.Index(a.queued, r)
	a.queued = slices.Delete(a.queued, i, i+1)
	f.exporter.instances[r.Instance].held--
	if v.Refused() {
		f.w.refuse(r)
	} else {
		f.admitAt(f.w.now+v.Wait, a, r)
	}
}
