package redisstore

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/verdict"
)

const (
	stripes = 16
	// tickEvery is how often a Ledger in use forgets the accounts that have been idle for a whole tick.
	tickEvery = time.Second
)

// policyLedger is one policy's allowances. It implements ledger.Ledger.
type policyLedger struct {
	store  *Store
	prefix string
	home   uint32 // varies the shard that this process tries first

	ticking   atomic.Bool
	cached    atomic.Int64
	headcount headcount
	*placeBook
	stripes [stripes]stripe
}

// stripe caches the accounts of some keys. mu guards it, and those accounts.
type stripe struct {
	mu            sync.Mutex
	recent, older map[ledger.KeyHash]*account
	// seen holds marks of recent keys. Only a key that comes again, or is refused, is worth caching.
	seen [64]uint32
}

// account is what this process knows of one allowance. A change of rule replaces it.
type account struct {
	ledger   *policyLedger
	stripe   *stripe
	key      ledger.KeyHash
	layout   *layout
	parts    []part // one for each shard
	only     [1]part
	last     int // the part that was last charged
	next     int // the part to try first
	cached   bool
	seeded   bool
	oneCount bool // as it was last asked about
}

// Ledger returns the allowances of a policy. Ask once for each, and keep it while the policy lasts.
func (s *Store) Ledger(policy string) ledger.Ledger {
	l := &policyLedger{store: s, prefix: s.policyPrefix(policy), home: rand.Uint32()}
	l.placeBook = &placeBook{store: s, prefix: l.prefix}
	l.headcount.began = s.now()
	s.countAfter(0, weak.Make(l))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledgers = slices.DeleteFunc(s.ledgers, func(p weak.Pointer[policyLedger]) bool { return p.Value() == nil })
	s.ledgers = append(s.ledgers, weak.Make(l))
	return l
}

// keyName is the Redis key for one shard of an allowance. Shards have no hash tag in common,
// so a cluster spreads them over its slots.
func keyName(policyPrefix string, key ledger.KeyHash, shard int) string {
	name := append(make([]byte, 0, 128), policyPrefix...)
	if key == (ledger.KeyHash{}) {
		name = append(name, "all"...)
	} else {
		name = hex.AppendEncode(name, key[:])
	}
	if shard > 0 {
		name = strconv.AppendInt(append(name, ':'), int64(shard), 10)
	}
	return string(name)
}

// Take decides a request, in this process if it can, or reports that Redis cannot answer.
func (l *policyLedger) Take(to ledger.Account, c rate.Charge) (v verdict.Verdict, ok bool) {
	now := l.store.now()
	a := l.lock(&to)
	if len(a.parts) > 1 {
		a.stripe.mu.Unlock()
		v, ok = a.takeFromShards(&to, c, now)
	} else {
		s := a.parts[0].beginLocked(&to, c, now)
		a.stripe.mu.Unlock()
		if s.decided {
			return s.verdict, true
		}
		v, ok = a.parts[0].finish(&s, &to, c)
	}
	if v.Refused() { // it is worth remembering
		a.stripe.mu.Lock()
		defer a.stripe.mu.Unlock()
		if !a.cached && a.stripe.recent[a.key] == nil {
			l.cache(a, to.MaxKeys)
		}
	}
	return v, ok
}

// Read asks Redis how an allowance stands. What this process holds in advance is not counted as used.
func (l *policyLedger) Read(to ledger.Account) (r rate.Reading, ok bool) {
	a := l.lock(&to)
	ops := make([]*op, len(a.parts))
	for i := range a.parts {
		a.parts[i].giveBack()
		ops[i] = a.parts[i].newOp(opRead, &to, 0)
		ops[i].part = nil
	}
	a.stripe.mu.Unlock()
	for _, o := range ops {
		if !l.store.laneFor(o.key).do(o) {
			return r, false
		}
		meter := &o.rule.meter
		r.Used += meter.Read(meter.Restore(o.usage), o.usage.At).Used
		r.Reset, r.Rate = max(r.Reset, meter.Judge(o.usage, rate.Charge{}, o.usage.At).Reset), o.lastRate
	}
	return r, true
}

// Adjust adds to what is used, or takes from it, without waiting for Redis.
func (l *policyLedger) Adjust(to ledger.Account, delta float64) bool {
	a := l.lock(&to)
	defer a.stripe.mu.Unlock()
	return a.parts[a.last].adjust(&to, delta, l.store.now())
}

// lock returns the account with its stripe locked.
func (l *policyLedger) lock(to *ledger.Account) *account {
	if !l.ticking.Load() && l.ticking.CompareAndSwap(false, true) {
		l.tick()
	}
	s := &l.stripes[to.Key[0]%stripes]
	s.mu.Lock()
	a := s.recent[to.Key]
	if a == nil {
		a = s.older[to.Key]
		if a != nil {
			delete(s.older, to.Key)
			s.keep(a)
		}
	}
	if a != nil && a.layout.matches(to.Terms) {
		a.oneCount = to.OneCount
		return a
	}
	next := l.newAccount(s, to)
	mark, seen := binary.LittleEndian.Uint32(to.Key[2:]), &s.seen[int(to.Key[1])%len(s.seen)]
	if a != nil {
		a.giveBack()
		s.keep(next)
	} else if *seen == mark {
		l.cache(next, to.MaxKeys)
	}
	if *seen == 0 || rand.Uint32()&1 == 0 { // not every time, or two keys that take turns would keep erasing each other
		*seen = mark
	}
	return next
}

func (l *policyLedger) newAccount(s *stripe, to *ledger.Account) *account {
	p := layoutOf(to.Terms)
	a := &account{ledger: l, stripe: s, key: to.Key, layout: p, oneCount: to.OneCount}
	a.parts = a.only[:]
	if len(p.shards) > 1 {
		a.parts = make([]part, len(p.shards))
		a.last = int((l.home ^ binary.LittleEndian.Uint32(to.Key[6:])) % uint32(len(a.parts)))
		a.next = a.last
	}
	for i := range a.parts {
		a.parts[i] = part{account: a, index: i, rule: &p.shards[i]}
	}
	return a
}

// cache does nothing past the cap. An account that is not cached is still right: it asks Redis each time.
func (l *policyLedger) cache(a *account, maxKeys int) {
	if l.cached.Add(1) > int64(max(1, maxKeys)) {
		l.cached.Add(-1)
		return
	}
	a.stripe.keep(a)
}

func (s *stripe) keep(a *account) {
	if s.recent == nil {
		s.recent = map[ledger.KeyHash]*account{}
	}
	s.recent[a.key], a.cached = a, true
}

// tick runs for as long as the Ledger is in use, so an idle one costs nothing.
func (l *policyLedger) tick() {
	time.AfterFunc(tickEvery, func() {
		for i := range l.stripes {
			s := &l.stripes[i]
			s.mu.Lock()
			l.cached.Add(-int64(len(s.older)))
			s.recent, s.older = nil, s.recent
			s.mu.Unlock()
		}
		l.ticking.Store(false)
		if l.cached.Load() > 0 && l.store.stopped.Err() == nil && l.ticking.CompareAndSwap(false, true) {
			l.tick()
		}
	})
}

func (l *policyLedger) giveAllBack() {
	for i := range l.stripes {
		s := &l.stripes[i]
		s.mu.Lock()
		for _, accounts := range []map[ledger.KeyHash]*account{s.recent, s.older} {
			for _, a := range accounts {
				a.giveBack()
			}
		}
		s.mu.Unlock()
	}
}

func (a *account) giveBack() {
	for i := range a.parts {
		a.parts[i].giveBack()
	}
}
