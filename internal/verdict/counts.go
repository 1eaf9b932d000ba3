package verdict

// Counts adds up verdicts by reason. It is not safe for concurrent use.
type Counts struct {
	// Requests leaves out those in Shadowed, which went ahead only because of shadow mode.
	Requests, Shadowed [Reasons]uint64

	extra [Reasons]float64 // cost beyond 1 a request, so that the usual request updates one number
}

// Count records a final verdict, after any call to Shadow.
func (c *Counts) Count(v *Verdict, cost float64) {
	reason, requests := v.Reason, &c.Requests
	if v.Shadowed != Admitted {
		reason, requests = v.Shadowed, &c.Shadowed
	}
	requests[reason]++
	if cost != 1 && reason != BadCost {
		c.extra[reason] += cost - 1
	}
}

// Shadow turns v into what shadow mode answers: an admission with no wait.
func Shadow(v *Verdict) { v.Reason, v.Shadowed, v.Wait = Admitted, v.Reason, 0 }

// Undo takes back an admission, and this much of the cost admitted. A count may wrap around, if
// another Counts has the admission; their sum is still right.
func (c *Counts) Undo(cost float64) {
	c.Requests[Admitted]--
	c.extra[Admitted] -= cost - 1
}

// Settle corrects the cost admitted.
func (c *Counts) Settle(delta float64) { c.extra[Admitted] += delta }

// Cost is that of the requests whose verdict was r, or would have been but for shadow mode.
func (c *Counts) Cost(r Reason) float64 { return float64(c.Requests[r]+c.Shadowed[r]) + c.extra[r] }

// Add adds other's counts to c's.
func (c *Counts) Add(other *Counts) {
	for r := range Reasons {
		c.Requests[r] += other.Requests[r]
		c.Shadowed[r] += other.Shadowed[r]
		c.extra[r] += other.extra[r]
	}
}
