package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

// These keep a mistaken file from exhausting the agents that hold it.
const (
	maxNameLength   = 63
	maxWaiting      = 1_000_000 // requests in flight, or in a queue
	maxQueueTimeout = time.Hour
	maxExceptions   = 10_000
	maxProxies      = 1000
	maxSignals      = 16
	maxQueryLength  = 8192
	// maxPolicyBytes keeps a setting under the 1.5 MiB that etcd accepts by default.
	maxPolicyBytes = 1 << 20
)

// Validate reports everything that is wrong with the policy, naming each field.
// The policy file and the settings in etcd are held to these same rules.
func (p *Policy) Validate() error {
	c := checker{Policy: p}
	c.Nest("name", checkName(p.Name))
	c.Nest("algorithm", oneOf(p.Algorithm, rate.Algorithms()...))
	c.Nest("scope", oneOf(p.Scope, Fleet, Instance, Redis))
	c.Nest("mode", oneOf(p.Mode, Enforce, Shadow))
	c.limits()
	c.redis()
	c.cost()
	c.sources()
	c.keys()
	c.plans()
	c.calendar()
	c.queue()
	if p.Adapt != nil {
		c.objectives()
		c.queueObjective()
		c.bounds()
		c.signals()
	}
	c.schedule()
	if stored, _ := json.Marshal(p); len(stored) > maxPolicyBytes {
		c.Add("exceptions", "make the policy %d bytes when stored; the most is %d", len(stored), maxPolicyBytes)
	}
	return c.Err()
}

// checker gathers all that is wrong with one policy. Each of its methods checks one group of fields.
type checker struct {
	*Policy
	strictyaml.Problems
}

// checkName admits only what needs no escaping in an etcd key, a label, a URL or an HTTP header.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("is required")
	case len(name) > maxNameLength || !madeOf(name, "-_.") || !madeOf(name[:1], ""):
		return fmt.Errorf("%s must be up to %d letters, digits, '-', '_' or '.', starting with a letter or digit", strictyaml.Quote(name), maxNameLength)
	}
	return nil
}

func oneOf[S ~string](value S, choices ...S) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("unknown value %s; %s", strictyaml.Quote(string(value)), strictyaml.Suggest(value, choices...))
}

func (c *checker) count(field string, n, most int) {
	if n < 0 || n > most {
		c.Add(field, "must be from 1 to %d", most)
	}
}

// fits reports whether a list is short enough to be worth checking.
func (c *checker) fits(field string, n, most int) bool {
	if n > most {
		c.Add(field, "has %d entries; the most is %d", n, most)
	}
	return n <= most
}

func (c *checker) limits() {
	c.count("concurrency", c.Concurrency, maxWaiting)
	switch {
	case !c.Rate.IsZero():
	case c.Concurrency == 0 && c.Adapt == nil:
		c.Add("rate", "is required unless adapt or concurrency is set; write, for example, rate: 100/s")
	case c.Burst != 0 || c.Algorithm != "":
		c.Add("rate", "is required with burst or algorithm")
	case !c.Key.IsZero() && c.Adapt != nil:
		c.Add("rate", "is required with key: no signal can say what one key should be allowed")
	}
	c.allowance("", c.Rate, c.Burst)
}

// allowance checks a rate and burst: the policy's own, a plan's or an exception's.
func (c *checker) allowance(prefix string, rate Rate, burst float64) {
	algorithm := c.AlgorithmInForce()
	if err := cmp.Or(rate.validate(), c.checkPeriod(rate)); err != nil {
		c.Nest(prefix+"rate", err)
	} else if algorithm.Windowed() && rate.Count != math.Trunc(rate.Count) {
		c.Add(prefix+"rate", "%s counts whole requests; use a longer period, such as 1/2s for 0.5/s", algorithm)
	}
	switch {
	case burst == 0:
	case c.followsCalendar():
		c.Add(prefix+"burst", "a calendar month or day is a fixed window, which has no burst; remove it")
	case algorithm.Windowed():
		c.Add(prefix+"burst", "%s has no burst; remove it, or use token_bucket", algorithm)
	default:
		c.Nest(prefix+"burst", checkBurst(burst))
	}
}

func checkBurst(burst float64) error {
	if burst < 1 || !limiter.ValidAmount(burst) {
		return fmt.Errorf("must be from 1 to %g", limiter.MaxAmount)
	}
	return nil
}

func (c *checker) redis() {
	c.Nest("fallback", oneOf(c.Fallback, ledger.FallbackShare, ledger.FallbackAdmit, ledger.FallbackRefuse))
	c.count("shards", c.Shards, caps.Shards)
	switch {
	case c.Scope == Redis && c.CapsKeys():
	case c.Scope == Redis && c.Rate.IsZero() && c.Concurrency != 0:
		c.Add("scope", "redis keeps a rate, or a concurrency for each key, and this policy has neither; use fleet to split its concurrency")
	case c.Scope == Redis && c.Rate.IsZero() && c.Adapt != nil:
		c.Add("scope", "redis keeps a rate, and this policy has none; give it a rate, or use fleet")
	case c.Scope == Redis:
	case c.Fallback != "":
		c.Add("fallback", "goes only with scope: redis")
	case c.Shards != 0:
		c.Add("shards", "goes only with scope: redis")
	}
}

func (c *checker) sources() {
	if !c.Tenant.IsZero() {
		c.Nest("tenant", c.Tenant.validate())
	}
	if c.Priority.Kind == FromHeader {
		c.Nest("priority", c.Priority.validate())
	} else if !c.Priority.IsZero() {
		c.Add("priority", "must be header:NAME; a priority set by the service's code needs no field")
	}
	if !c.fits("trusted_proxies", len(c.TrustedProxies), maxProxies) {
		return
	}
	for i, network := range c.TrustedProxies {
		if !network.IsValid() || network.Addr().Is4In6() {
			c.Add(strictyaml.Index("trusted_proxies", i), "must be a plain IPv4 or IPv6 network, such as 10.0.0.0/8")
		}
	}
}

func (c *checker) keys() {
	if c.Key.IsZero() {
		if c.MaxKeys != 0 {
			c.Add("key", "is required with max_keys")
		} else if len(c.Exceptions) > 0 {
			c.Add("key", "is required with exceptions")
		}
	} else {
		c.Nest("key", c.Key.validate())
		if c.Scope == "" || c.Scope == Fleet {
			c.Add("scope", "a limit per key cannot be split across the fleet; write scope: instance, and each agent allows each key the whole limit, or scope: redis for one allowance")
		}
	}
	c.count("max_keys", c.MaxKeys, caps.Keys)
	if c.fits("exceptions", len(c.Exceptions), maxExceptions) {
		keys := firstUses{}
		for i := range c.Exceptions {
			c.exception(i, keys)
		}
	}
}

// exception never quotes the key, which may be a secret.
func (c *checker) exception(i int, keys firstUses) {
	e, item := c.Exceptions[i], strictyaml.Index("exceptions", i)
	field := item + ".key"
	if e.Network != "" {
		field = item + ".network"
	}
	_, notANetwork := e.network()
	switch first, repeated := keys.note(c.writtenKey(e), i); {
	case e.Key == "" && e.Network == "":
		c.Add(field, "is required, unless network is set")
	case e.Key != "" && e.Network != "":
		c.Add(item, "needs key or network, not both")
	case notANetwork != nil && (e.Network != "" || c.Key.Kind == FromIP):
		c.Nest(field, notANetwork)
	case repeated:
		c.Add(field, "is the same key as that of exceptions[%d]", first)
	}
	switch hasRate := !e.Rate.IsZero(); {
	case hasRate == (e.Exempt || e.Block) || e.Exempt && e.Block:
		c.Add(item, "needs exactly one of rate, exempt: true and block: true")
	case !hasRate && e.Burst != 0:
		c.Add(item+".burst", "goes only with rate")
	default:
		c.allowance(item+".", e.Rate, e.Burst)
	}
}

// writtenKey is KeyOf, except that two spellings of one header or path are not taken for a repeat.
func (c *checker) writtenKey(e Exception) string {
	if _, ok := c.NetworkOf(e); ok {
		return c.KeyOf(e)
	}
	return e.Key
}

func (c *checker) queue() {
	if c.Queue == (Queue{}) {
		return
	}
	if c.Queue.Size < 1 || c.Queue.Size > maxWaiting {
		c.Add("queue.size", "a queue needs a size from 1 to %d", maxWaiting)
	}
	if timeout := time.Duration(c.Queue.Timeout); timeout < time.Millisecond || timeout > maxQueueTimeout {
		c.Add("queue.timeout", "a queue needs a timeout from 1ms to %v", Duration(maxQueueTimeout))
	}
}

func (c *checker) objectives() {
	a := c.Adapt
	if len(a.Signals) == 0 && len(a.builtins()) == 0 {
		c.Add("adapt", "needs at least one of p99, first_token, cpu, queue and signals")
	}
	field := "adapt.p99"
	if a.P99 == 0 {
		field = "adapt.first_token"
	} else if a.FirstToken != 0 {
		c.Add("adapt.first_token", "a policy times either whole answers, with p99, or the start of streams; remove one, or use two policies")
	}
	// A quantile never reads above the top bucket, so a target there could never be breached.
	if top := limiter.BucketBound(limiter.Buckets - 1); c.Target() != 0 && (c.Target() < time.Millisecond || c.Target() >= top) {
		c.Add(field, "must be at least 1ms and under %gs, the longest latency that is measured", top.Seconds())
	}
	if a.CPU > 1 || !limiter.ValidAmount(a.CPU) {
		c.Add("adapt.cpu", "must be above 0%% and at most 100%% of the container's quota")
	}
	if !limiter.ValidAmount(a.Queue) {
		c.Add("adapt.queue", "must be above 0 and at most %g", limiter.MaxAmount)
	}
}

// queueObjective refuses a target that the queue could never reach, since the rate would rise without end.
func (c *checker) queueObjective() {
	switch {
	case c.Adapt.Queue == 0 || c.Queue.Size < 1:
	case c.Concurrency == 0 && c.Target() == 0:
		c.Add("adapt.queue", "requests would wait only for a slot, and nothing caps those; add concurrency or p99, or remove queue to count requests in flight")
	case c.Adapt.Queue > float64(c.Queue.Size):
		c.Add("adapt.queue", "is above queue.size, %d, so it could never be reached", c.Queue.Size)
	}
}

func (c *checker) bounds() {
	rate, lowest, highest := c.Rate, c.Adapt.MinRate, c.Adapt.MaxRate
	c.Nest("adapt.min_rate", lowest.validate())
	c.Nest("adapt.max_rate", highest.validate())
	if !lowest.IsZero() && lowest.PerSecond() == 0 {
		c.Add("adapt.min_rate", "must be above zero: with nothing admitted, no signal could show a recovery")
	}
	switch {
	case !rate.IsZero() && rate.PerSecond() == 0:
		c.Add("rate", "adapt needs a rate above zero to start from, or none")
	case !rate.IsZero():
		c.rateWithinBounds()
	case highest.IsZero():
	case highest.PerSecond() == 0:
		c.Add("adapt.max_rate", "must be above zero")
	case below(highest.PerSecond(), lowest.PerSecond()):
		c.Add("adapt.max_rate", "%v is below min_rate, %v", highest, lowest)
	}
}

func (c *checker) rateWithinBounds() {
	rate, lowest, highest := c.Rate, c.Adapt.MinRate, c.Adapt.MaxRate
	if below(rate.PerSecond(), lowest.PerSecond()) {
		c.Add("adapt.min_rate", "%v is above the rate, %v", lowest, rate)
	}
	if !highest.IsZero() && below(highest.PerSecond(), rate.PerSecond()) {
		c.Add("adapt.max_rate", "%v is below the rate, %v", highest, rate)
	}
}

// below ignores the rounding that comes of writing one rate in two periods.
func below(a, b float64) bool { return a < b*(1-1e-9) }

func (c *checker) signals() {
	if !c.fits("adapt.signals", len(c.Adapt.Signals), maxSignals) {
		return
	}
	names := firstUses{}
	for i, s := range c.Adapt.Signals {
		item := strictyaml.Index("adapt.signals", i)
		_, isBuiltin := builtin.Find(s.Name)
		switch first, repeated := names.note(s.Name, i); {
		// Stored policies may have a query of their own by the name first_token.
		case isBuiltin && (s.Name != builtin.FirstToken || c.Adapt.FirstToken != 0):
			c.Add(item+".name", "%s is the name of a built-in signal; choose another", s.Name)
		case repeated:
			c.Add(item+".name", "%s is already the name of signals[%d]", strictyaml.Quote(s.Name), first)
		default:
			c.Nest(item+".name", checkName(s.Name))
		}
		if strings.TrimSpace(s.Query) == "" || len(s.Query) > maxQueryLength {
			c.Add(item+".query", "a signal needs a PromQL query of up to %d bytes", maxQueryLength)
		}
		if !(s.Target > 0) || math.IsInf(s.Target, 0) {
			c.Add(item+".target", "a signal needs a target above zero")
		}
	}
}
