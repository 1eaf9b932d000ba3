package limiter

// decide judges a new request, and charges it if it passes. It returns the request's depth in
// the ranking. It needs mu, as do all the methods below.
func (l *Limiter) decide(c *config, req *Request, needsSlot bool, v *Verdict) (depth float64) {
	if !ValidAmount(req.Cost) {
		v.Reason, v.Wait = BadCost, Forever
		return 0
	}
	if l.ranking.on || req.Priority != Normal || req.Tenant != "" {
		return l.decideRanked(c, req, needsSlot, v)
	}
	l.ranking.seen[Normal-Low] = l.now + 1
	if l.queue.length == 0 || !l.behindQueue(c, req, 0, needsSlot, v) {
		l.try(c, req, 0, needsSlot, v)
	}
	return 0
}

func (l *Limiter) decideRanked(c *config, req *Request, needsSlot bool, v *Verdict) float64 {
	place := l.ranking.place(req, l.now)
	if l.queue.length == 0 || !l.behindQueue(c, req, place.depth, needsSlot, v) {
		l.try(c, req, place.depth, needsSlot, v)
	}
	l.ranking.record(place, req.cost(), v.Refused())
	return place.depth
}

// try looks at the slots before the rate, so that a request refused a slot is not charged.
func (l *Limiter) try(c *config, req *Request, depth float64, needsSlot bool, v *Verdict) {
	if !needsSlot || l.hasSlot(c, depth, v) {
		l.charge(c, req, depth, needsSlot, v)
	}
}

func (l *Limiter) hasSlot(c *config, depth float64, v *Verdict) bool {
	switch {
	case c.Concurrency > 0 && l.inFlight-l.shadowed >= c.Concurrency-reservedSlots(c, depth):
		v.Reason = OverConcurrency
	case c.Target > 0 && !l.guard.Admits(l.ranking.headroom(depth, &l.guard, l.now), l.now):
		v.Reason = Overloaded
	default:
		return true
	}
	v.Wait = l.latency.recent // about when the requests now in flight will have finished
	return false
}

// charge may release mu for a while: see chargeShared.
func (l *Limiter) charge(c *config, req *Request, depth float64, needsSlot bool, v *Verdict) {
	if c.Shared != nil && c.forLedger(req) {
		l.chargeShared(c, req, depth, needsSlot, v)
	} else if c.table == nil {
		ask := Charge{Cost: req.cost(), MaxWait: req.MaxWait}
		if depth > 0 {
			before := 0.0
			if c.rule.kind == sliding {
				c.rule.advance(&l.single, l.now)
				before = l.single.before()
			}
			ask.Reserve = c.rule.reserve(depth, before, l.now)
		}
		c.rule.take(&l.single, ask, l.now, v)
	} else if e := c.exceptions[req.Key]; e != nil {
		e.take(req, l.now, v)
	} else {
		c.table.take(req, l.now, v).mu.Unlock()
	}
}

func (l *Limiter) adjust(c *config, key string, delta float64) {
	if c.Shared != nil {
		delta = l.adjustShared(c, key, delta)
	}
	o := l.open(c, key, l.now)
	o.rule.adjust(o.allowance, delta, o.now)
	o.close()
	l.lease.refuseUntil.Store(0)
	if l.queue.length > 0 {
		l.queue.wake(c.rateLane(key))
	}
}
