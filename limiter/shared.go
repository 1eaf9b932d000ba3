package limiter

import "time"

// Under Sharing, the Limiter's own allowances follow the Ledger's verdicts. So a fallback, or a
// change of scope, goes on from what the whole fleet has used.

// share works out the terms of c's allowances. It follows carryExceptions.
func (c *config) share(old *config, now time.Duration) {
	terms := func(rule Rule, before *Terms) *Terms {
		t := &Terms{Rule: rule, Shards: c.Shared.Shards, MaxKeys: c.MaxKeys, since: now}
		if before != nil && before.Rule == rule {
			t.since = before.since
		}
		return t
	}
	c.terms = terms(c.Rule, old.terms)
	lasts := c.rule.lasts(now)
	for key, e := range c.exceptions {
		e.terms = terms(c.Exceptions[key], old.termsFor(key))
		lasts = max(lasts, e.rule.lasts(now))
	}
	switch {
	case old.Shared != nil && old.Shared.Shards == c.Shared.Shards:
		c.carryUntil = old.carryUntil
	case old.rule.kind != unlimited:
		c.carryUntil = now + lasts
	}
}

func (c *config) termsFor(key string) *Terms {
	if e := c.exceptions[key]; e != nil {
		return e.terms
	}
	return c.terms
}

// lasts is how long an allowance that is used up now takes to be whole again.
func (r *rule) lasts(now time.Duration) time.Duration {
	if !r.metered() {
		return 0
	}
	return min(r.until(&allowance{used: r.capacity}, 0, now), Forever/4)
}

// metered reports whether decisions depend on what has been used.
func (r *rule) metered() bool { return r.kind != unlimited && r.perNano > 0 }

// rescale restates the single allowance as a part of to's, when it changes from an agent's
// share to the fleet's whole or back. It returns the rule that a is then kept under.
func (r *rule) rescale(a *allowance, to *rule, now time.Duration) *rule {
	if r.capacity == 0 || to.capacity == 0 {
		return r
	}
	r.mirror(a, r.capacity-r.advance(a, now), now)
	scaled := *r
	a.used, scaled.capacity = a.used*to.capacity/r.capacity, to.capacity
	return &scaled
}

// mirror sets a to have this much left.
func (r *rule) mirror(a *allowance, remaining float64, now time.Duration) {
	*a = allowance{used: max(0, r.capacity-remaining), mark: uint64(now)}
	if r.window != 0 {
		a.mark = uint64(r.windowAt(now))
	}
}

// account needs mu, unless the key is in the table.
func (l *Limiter) account(c *config, key string, now time.Duration) Account {
	a := Account{Terms: c.termsFor(key)}
	if a.Age = max(0, now-a.since); c.table != nil {
		a.Key = HashKey(key)
	}
	if now < c.carryUntil {
		a.CarryFor = c.carryUntil - now
		o := l.open(c, key, now)
		if o.rule.capacity > 0 && !o.overflowed() {
			a.Carried = min(1, o.rule.advance(o.allowance, o.now)/o.rule.capacity)
		}
		o.close()
	}
	return a
}

// opened is a key's own allowance, wherever that is kept.
type opened struct {
	rule *rule
	*allowance
	now   time.Duration
	shard *shard // locked until close; nil outside the table
	hash  uint64
}

// open needs mu, unless the key is in the table.
func (l *Limiter) open(c *config, key string, now time.Duration) opened {
	if c.table == nil {
		return opened{rule: &c.rule, allowance: &l.single, now: l.now}
	}
	if e := c.exceptions[key]; e != nil {
		return opened{rule: &e.rule, allowance: &e.allowance, now: l.now}
	}
	hash := c.table.hash(key)
	s, a := c.table.lock(hash, now)
	return opened{s.rule, a, s.now, s, hash}
}

func (o *opened) overflowed() bool { return o.shard != nil && o.allowance == &o.shard.overflow }

func (o *opened) close() {
	if o.shard != nil {
		o.shard.mu.Unlock()
	}
}

// forLedger reports whether a request's verdict depends on the Ledger.
func (c *config) forLedger(req *Request) bool {
	r := c.ruleFor(req.Key)
	return r.metered() && req.cost() <= r.maxCost
}

// checkShared decides for a key in the table, without mu.
func (l *Limiter) checkShared(c *config, req *Request, now time.Duration, v *Verdict) {
	ask, answered := Charge{Cost: req.cost(), MaxWait: req.MaxWait}, false
	var account Account
	if c.Shared.Ledger != nil {
		account = l.account(c, req.Key, now)
		*v, answered = c.Shared.Ledger.Take(account, ask)
	}
	o := l.open(c, req.Key, now)
	if !answered {
		o.shard.tally.fallbacks++
		*v = l.fallBack(c.Shared, &o, req.Key, account, ask)
	}
	o.record(answered, v)
	o.shard.tally.count(c.Shadow, ask.Cost, v)
	o.close()
}

// chargeShared releases mu while the Ledger decides, so its callers must expect any change.
// Meanwhile the request holds no slot: the round trip would crowd out requests that are at work.
func (l *Limiter) chargeShared(c *config, req *Request, depth float64, needsSlot bool, v *Verdict) {
	ask, answered, sharing := Charge{Cost: req.cost(), MaxWait: req.MaxWait}, false, c.Shared
	if depth > 0 && c.table == nil {
		before := 0.0
		if c.rule.kind == sliding {
			before = c.rule.capacity // only the Ledger knows, and a lower guess would waste the allowance
		}
		ask.Reserve = c.rule.reserve(depth, before, l.now)
	}
	var account Account
	if sharing.Ledger != nil {
		account = l.account(c, req.Key, l.now)
		l.mu.Unlock()
		*v, answered = sharing.Ledger.Take(account, ask)
		c = l.lock(0)
	}
	o := l.open(c, req.Key, l.now)
	if !answered {
		l.tally.fallbacks++
		*v = l.fallBack(sharing, &o, req.Key, account, ask)
	}
	o.record(answered, v)
	o.close()
	if needsSlot && !v.Refused() && !l.hasSlot(c, depth, v) {
		v.Remaining, v.Reset = 0, 0
		l.adjust(c, req.Key, -ask.Cost)
	}
}

// record copies a verdict to the Limiter's own allowance, if it was the Ledger's, and notes a refusal.
func (o *opened) record(answered bool, v *Verdict) {
	switch {
	case !answered:
	case o.overflowed():
		o.shard.overflowed-- // the Ledger kept the key apart
	case v.Reason != BadCost:
		o.rule.mirror(o.allowance, v.Remaining, o.now)
	}
	if v.Refused() && o.shard != nil {
		o.shard.noteRefusal(o.hash)
	}
}

// adjustShared tells the Ledger, and returns the change to make to the Limiter's own allowance.
func (l *Limiter) adjustShared(c *config, key string, delta float64) float64 {
	if !c.ruleFor(key).metered() || delta == 0 {
		return delta
	}
	s, account := c.Shared, l.account(c, key, l.now)
	if s.Ledger != nil && s.Ledger.Adjust(account, delta) {
		return delta
	}
	share, _ := s.standing()
	l.owe(s, key, account, Debt{Amount: delta, Share: share})
	return delta / share
}
