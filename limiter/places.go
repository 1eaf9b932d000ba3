package limiter

// PlacesFor is the cap on one key's requests in flight, or zero if it has none.
// An exempt key has none, and a blocked one needs none.
func (p *Params) PlacesFor(key, plan string) int {
	if rule, special := p.Exceptions[key]; special && (rule.Unlimited || rule == Rule{}) {
		return 0
	}
	if known, ok := p.Plans[plan]; ok {
		return known.Concurrency
	}
	return p.KeyConcurrency
}

// capsKeys reports whether any key can have a cap on its requests in flight.
func (p *Params) capsKeys() bool {
	for _, plan := range p.Plans {
		if plan.Concurrency > 0 {
			return true
		}
	}
	return p.KeyConcurrency > 0
}
