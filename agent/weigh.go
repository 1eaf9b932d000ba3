package agent

// Weigh gives the size of the request's prompt, in bytes, tokens or any other unit that all of the
// policy's requests share. Under adapt.first_token the guard then knows how long the requests behind
// this one will wait. Call it once, soon after admission. Under other policies it does nothing.
func (p *Permit) Weigh(size float64) {
	for ; p != nil && p.limiter != nil; p = p.next {
		p.limiter.core.Weigh(&p.ticket, size)
	}
}
