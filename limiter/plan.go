package limiter

// Plan is a named limit that a request can have in place of the Params' own.
type Plan struct {
	Rule Rule
	// Concurrency, when positive, caps one key's requests in flight.
	Concurrency int
}

// RuleFor is the rule for a key on a plan, and the name of that plan if it is in force.
// An override beats an exception, which beats a plan, and a plan that is not known is the same as none.
func (p *Params) RuleFor(key, plan string) (rule Rule, inForce string) {
	if rule, ok := p.Overrides.Get(key); ok {
		return rule, ""
	}
	if rule, ok := p.Exceptions[key]; ok {
		return rule, ""
	}
	if known, ok := p.Plans[plan]; ok {
		return known.Rule, plan
	}
	return p.Rule, ""
}
