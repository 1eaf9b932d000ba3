package caller

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/outbound"
)

const (
	defaultMaxWait    = time.Minute
	defaultMaxRetries = 3
	// firstBackoff doubles with each retry of one call.
	firstBackoff = 200 * time.Millisecond
	maxHosts     = 4096
)

// Config has the fields that httplimit.Transport documents.
type Config struct {
	Rate, Burst float64
	Limiter     *agent.Limiter
	MaxWait     time.Duration
	MaxRetries  int
}

// Caller paces calls to any number of hosts. It is safe for concurrent use.
type Caller struct {
	config Config

	mu    sync.Mutex
	hosts map[string]*host
}

// New returns a Caller that knows no host yet.
func New(c Config) *Caller {
	c.MaxWait = cmp.Or(c.MaxWait, defaultMaxWait)
	c.MaxRetries = cmp.Or(c.MaxRetries, defaultMaxRetries)
	return &Caller{config: c, hosts: map[string]*host{}}
}

// Outcome is how one attempt ended.
type Outcome struct {
	outbound.Answer
	// Failed means that there was no answer, or one that says nothing about the rate.
	Failed bool
	// Retry means that the attempt was refused, and is safe to make again.
	Retry bool
}

// Do makes one attempt when its turn comes, and more while they are refused and there is time
// and budget. An error means that nothing was sent or that ctx has ended; otherwise the last
// attempt stands, and the caller must end its Permit when the answer has been read.
func (c *Caller) Do(ctx context.Context, name string, attempt func() Outcome) (Attempt, error) {
	h := c.host(name)
	giveUp := h.giveUpAt(ctx)
	current, err := h.admit(ctx, giveUp)
	if err != nil {
		return Attempt{}, err
	}
	for retries := 0; ; retries++ {
		outcome := attempt()
		current.Observe(outcome)
		// The host's pause honours Retry-After. The backoff holds when there is none.
		backoff := firstBackoff << min(retries, 6)
		backoff = backoff/2 + rand.N(backoff/2)
		if !outcome.Retry || retries >= c.config.MaxRetries || !h.mayRetry(backoff, giveUp) {
			return current, nil
		}
		if err := sleep(ctx, backoff, nil); err != nil {
			return Attempt{}, err
		}
		next, err := h.admit(ctx, giveUp)
		if err != nil {
			return current, ctx.Err() // the server's own refusal says more than ours
		}
		current = next
	}
}

// Begin waits for a turn, for a call that is never retried.
func (c *Caller) Begin(ctx context.Context, name string) (Attempt, error) {
	h := c.host(name)
	return h.admit(ctx, h.giveUpAt(ctx))
}

func (c *Caller) host(name string) *host {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := c.hosts[name]
	if h == nil {
		if len(c.hosts) >= maxHosts {
			c.evict()
		}
		h = newHost(name, &c.config)
		c.hosts[name] = h
	}
	return h
}

// evict forgets, of a few hosts taken at random, the one that has been free to call for longest.
// So a crawl of new hosts does not wipe out the pause of one that is throttled.
func (c *Caller) evict() {
	const sample = 16
	var victim string
	var oldest time.Time
	seen := 0
	for name, h := range c.hosts {
		if at := h.busyUntil(); seen == 0 || at.Before(oldest) {
			victim, oldest = name, at
		}
		if seen++; seen == sample {
			break
		}
	}
	delete(c.hosts, victim)
}

// sleep returns after d or a wake-up, or with the context's error.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
	return ctx.Err()
}
