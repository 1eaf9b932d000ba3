package permits

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"encoding/hex"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/recent"
)

const (
	// advanceEvery is how often permits are expired while no request comes to do it. Those in a queue wait on it.
	advanceEvery = 20 * time.Millisecond
	// unknownWait keeps a caller that lacks a place from spinning, while no latency says how soon one will be free.
	unknownWait = time.Second
)

// Keeper holds permits for callers elsewhere. It is a prometheus.Collector, and safe for concurrent use.
type Keeper struct {
	log     *slog.Logger
	start   time.Time
	metrics descriptions
	ended   *recent.Set[Name]
	unknown atomic.Int64 // ends that matched no permit

	mu      sync.Mutex
	table   table
	watches map[watchName]*watch
	random  *rand.ChaCha8
	ticking bool
}

// NewKeeper returns a Keeper with no permits out.
func NewKeeper(log *slog.Logger) *Keeper {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // it never fails
	return &Keeper{
		log: log, start: time.Now(), metrics: describe(), ended: recent.NewSet[Name](), random: rand.NewChaCha8(seed),
		table: table{entries: map[token]*entry{}}, watches: map[watchName]*watch{},
	}
}

// Caller says who asks, and what they can report.
type Caller struct {
	// Via names the way in, for logs and metrics.
	Via string
	// Gateway says that the caller reports no cost and no first token, but does report the end of a refusal.
	Gateway bool
	// NoEnds says that it will report nothing, so the rate alone decides.
	NoEnds bool
	// Name, if set, is what it will end the request by, so it needs no token.
	Name Name
	// Hold is how long a request may keep a place under a fixed cap or as a stream, if that is longer than usual.
	Hold time.Duration
	// Size is that of the request's prompt, as for agent.Permit.Weigh, or zero.
	Size float64
}

// Answer is the decision on one request.
type Answer struct {
	Admitted bool
	// Verdicts are those of Claims. After a refusal, those may be only the claim that was refused.
	Claims   []agent.Claim
	Verdicts []agent.Verdict
	// Permit is the token to end, or empty. A refusal may have one for a gateway.
	Permit string
}

// Admit decides on a request under one or more policies, all or nothing. It may wait in a queue until ctx ends.
func (k *Keeper) Admit(ctx context.Context, caller Caller, claims []agent.Claim) Answer {
	n := needsOf(claims)
	n.hold = caller.Hold
	if caller.Gateway && n.lead == nil {
		return check(claims)
	}
	blind := caller.NoEnds || caller.Gateway && n.streams
	now := k.lock()
	w := k.watchLocked(caller.Via, n.lead, claims[0].Limiter, now)
	w.blind = blind
	silent := w.Silent() && n.lead != nil
	k.mu.Unlock()
	if blind {
		return check(claims)
	}

	e := &entry{watch: w, needs: n}
	for i := range claims {
		r := &claims[i].Request
		r.Key, r.Plan = strings.Clone(r.Key), strings.Clone(r.Plan) // or each would keep its whole request alive
		e.bytes += entryBytes + len(r.Key) + len(r.Plan)
	}
	a := e.decide(ctx, claims, silent)
	if !a.Admitted && !caller.Gateway {
		return a
	}
	e.echo = !a.Admitted
	e.permit.Weigh(caller.Size)

	now = k.lock()
	defer k.mu.Unlock()
	if a.Admitted || w.TakeEcho(now) {
		a.Permit = k.issueLocked(e, caller.Name, now)
	}
	return a
}

// issueLocked keeps a permit until its end, and returns the token for a caller that gave no name.
func (k *Keeper) issueLocked(e *entry, name Name, now time.Duration) (permit string) {
	if name == (Name{}) {
		_, _ = k.random.Read(e.token[:])
		permit = hex.EncodeToString(e.token[:])
	} else if t, ok := k.freeTokenLocked(name); ok {
		e.token = t
	} else {
		e.permit.Drop()
		return ""
	}
	k.table.add(e, now)
	k.tickLocked()
	return permit
}

func check(claims []agent.Claim) Answer {
	verdicts, admitted := agent.CheckAll(claims...)
	return Answer{Admitted: admitted, Claims: claims, Verdicts: verdicts}
}

// decide fills in the permit if the request is admitted. While ends are silent, it holds no place.
func (e *entry) decide(ctx context.Context, claims []agent.Claim, silent bool) Answer {
	if silent {
		a := check(claims)
		if a.Admitted {
			e.permit = agent.Charged(claims, a.Verdicts)
		}
		return a
	}
	var err error
	e.permit, err = agent.AcquireAll(ctx, claims...)
	if refusal, ok := errors.AsType[*agent.Refusal](err); ok { // there is no other error
		i := slices.IndexFunc(claims, func(c agent.Claim) bool { return c.Limiter.Name() == refusal.Policy })
		v := agent.Verdict{Reason: refusal.Reason, Wait: cmp.Or(refusal.RetryAfter, unknownWait), Remaining: refusal.Remaining, Reset: refusal.Reset}
		return Answer{Claims: claims[i : i+1], Verdicts: []agent.Verdict{v}}
	}
	verdicts := make([]agent.Verdict, len(claims))
	for i, c := range claims {
		verdicts[i] = e.permit.Verdict(c.Limiter)
	}
	return Answer{Admitted: true, Claims: claims, Verdicts: verdicts}
}

// End is what a caller knows of a request that has ended. With the zero End, its latency is the time since its admission.
type End struct {
	// Latency, if set, is the service's time as the caller measured it.
	Latency *time.Duration
	// Untimed says that the request's duration says nothing about load.
	Untimed bool
	// Cost, if set, replaces what was charged.
	Cost *float64
}

// End ends a permit. It reports false, and does nothing, if the permit has been ended, forgotten or never issued.
func (k *Keeper) End(permit string, end End) bool {
	known := k.end(parseToken(permit), end)
	if !known {
		k.unknown.Add(1)
	}
	return known
}

func (k *Keeper) end(t token, end End) bool {
	now := k.lock()
	e := k.table.entries[t]
	if e == nil {
		k.mu.Unlock()
		return false
	}
	k.table.remove(e)
	out := now - e.issued
	latency := out
	if end.Latency != nil {
		latency = min(*end.Latency, out) // no report makes it longer than it can have been
	}
	switch {
	case e.echo:
		e.watch.Heard(now)
	case end.Untimed || e.needs.streams || e.began:
		e.watch.Ended(0, out, now)
	default:
		e.watch.Ended(max(latency, 1), out, now) // zero would mean unknown
	}
	e.watch.announce()
	k.mu.Unlock()

	if end.Untimed {
		e.permit.Drop()
	} else {
		e.permit.DoneAfter(latency)
	}
	if end.Cost != nil {
		e.permit.Settle(*end.Cost)
	}
	return true
}

// FirstToken says that a permit's answer is a stream, whose first content is ready. It reports whether the permit is out.
func (k *Keeper) FirstToken(permit string) bool {
	now := k.lock()
	defer k.mu.Unlock()
	e := k.table.entries[parseToken(permit)]
	if e == nil {
		k.unknown.Add(1)
		return false
	}
	if e.began {
		return true
	}
	e.began = true
	if e.needs.streams {
		e.watch.Ended(now-e.issued, 0, now)
	} else {
		e.watch.Heard(now)
	}
	e.watch.announce()
	if e.stage != lapsed {
		e.permit.FirstToken()
		e.needs.holdTarget = 0
		k.table.hold(e)
	}
	return true
}

// lock takes mu, brings the table up to date, and returns the time.
func (k *Keeper) lock() time.Duration {
	k.mu.Lock()
	now := time.Since(k.start)
	k.table.advance(now)
	return now
}

// tickLocked keeps time moving while any permit holds a place, so that an idle Keeper costs nothing.
func (k *Keeper) tickLocked() {
	if k.ticking || len(k.table.live) == 0 {
		return
	}
	k.ticking = true
	time.AfterFunc(advanceEvery, func() {
		k.lock()
		defer k.mu.Unlock()
		k.ticking = false
		k.tickLocked()
	})
}
