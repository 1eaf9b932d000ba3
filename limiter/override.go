package limiter

// barred is the reason for which an operator has said to refuse a request, or else Admitted.
// Such a request is charged nothing, and never reaches the table of keys or the Ledger.
func (c *config) barred(p purpose, req *Request) Reason {
	if p == polling { // it was let into the queue
		return Admitted
	}
	if rule, ok := c.Overrides.Get(req.Key); ok && rule == (Rule{}) {
		return Blocked
	}
	if p != peeking && c.sheds(req.Priority) {
		return Shed
	}
	return Admitted
}

func (p *Params) sheds(priority Priority) bool { return p.ShedBelow != nil && priority < *p.ShedBelow }
