package sim

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Flyball is the shipped code: for each policy, an adaptive.Agent and its limiter in each
// instance, and one adaptive.Controller.
type Flyball struct {
	// Policy, when set, replaces the scenario's. Its Endpoints keep theirs.
	Policy *policy.Policy
	// NoGuard decides by the rate alone. A p99 objective is then a signal
	// like any other, read from the service's own metrics.
	NoGuard bool
	// NoController leaves the rate and the guard's budget as they start.
	NoController bool
	// NoSizes keeps the sizes of prompts from the guard, as when requests have no Content-Length.
	NoSizes bool
}

// Start implements Law.
func (c Flyball) Start(w *World) (Limiter, error) {
	var d deployment
	neighbours := make([]limiter.Neighbours, w.Instances())
	for _, x := range w.prometheus.exporters {
		p := &x.endpoint.part.Policy
		if x.endpoint == w.main {
			p = cmp.Or(c.Policy, p)
		}
		d = append(d, c.startFleet(w, x, *p, neighbours))
	}
	return d, w.err
}

// deployment is Flyball at work: a fleet for each policy, in the order of their exporters.
// It runs inside the handlers. Any other Limiter stands before all the endpoints of an instance, and
// sees only Admit and Done.
type deployment []*fleet

func (d deployment) of(e *endpoint) *fleet { return d[e.exporter.index] }

func (d deployment) Admit(r *Request, now time.Duration) bool { return d.of(r.endpoint).admit(r, now) }

func (d deployment) Done(r *Request, now time.Duration) { d.of(r.endpoint).done(r, now) }

// Status is that of the main policy, with the caps of all.
func (d deployment) Status() Status {
	s := d[0].currentStatus()
	for _, f := range d[1:] {
		s.Limit = 0 // rates of unlike requests do not add up
		s.InFlightCap += f.currentStatus().InFlightCap
	}
	return s
}

// restart gives an instance new agents.
func (d deployment) restart(instance int) {
	for _, f := range d {
		f.report(f.newAgent(instance))
	}
}

// pause and resume surround a wait for the request's client.
func (d deployment) pause(r *Request) {
	if f := d.of(r.endpoint); f.inProcess() {
		a := &f.agents[r.Instance]
		a.limiter.Pause(&r.ticket, f.w.now)
		f.wake(a)
	}
}

func (d deployment) resume(r *Request, waited time.Duration) {
	if f := d.of(r.endpoint); f.inProcess() {
		f.agents[r.Instance].limiter.Resume(&r.ticket, f.w.now)
		r.correction -= waited
	}
}

// begin does what the way in does with a request that has been admitted.
func (d deployment) begin(r *Request) {
	f := d.of(r.endpoint)
	switch l := f.agents[r.Instance].limiter; {
	case f.gateway != nil:
		f.gateway.issue(r)
	case r.endpoint.service.Model == nil:
	case !l.Params().FirstToken:
		if l.Params().Target > 0 {
			f.w.note("a p99 objective does not see streams, and so cannot protect a model server: use first_token")
		}
		l.Pause(&r.ticket, f.w.now) // the server sends its headers at once
	case f.sizes:
		l.Weigh(&r.ticket, r.bodySize())
	}
}

// firstContent does what the middleware does when an answer begins.
func (d deployment) firstContent(r *Request) {
	if f := d.of(r.endpoint); f.inProcess() {
		a := &f.agents[r.Instance]
		if a.limiter.Params().FirstToken {
			a.limiter.FirstToken(&r.ticket, f.w.now)
			f.wake(a)
		}
	}
}

// yields says whether an admitted request goes to the back of the run queue.
func (d deployment) yields(r *Request) bool {
	f := d.of(r.endpoint)
	return f.inProcess() && f.setting.Policy.Target() > 0
}

// yielded counts the wait a second time, as the agent does: it stands for the like wait before admission.
func (deployment) yielded(r *Request, waited time.Duration) {
	r.ticket.Start -= waited
	r.correction += waited
}
