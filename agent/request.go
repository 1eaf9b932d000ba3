package agent

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/limiter"
)

// Request describes one request. The zero value costs 1 and has Normal priority.
type Request struct {
	// Key picks the allowance when the policy has one for each key. All empty keys share one.
	Key string
	// Plan names one of the policy's plans. Any other name, or none, gets the policy's own limit.
	Plan string
	// Client is the address that exceptions by network go by. Under key: ip the Key is enough.
	Client netip.Addr
	// Cost is charged against the rate. Zero means 1.
	Cost float64
	// Priority decides who is refused first under overload.
	Priority Priority
	// Tenant groups requests, so that within a priority the heaviest group is refused first.
	Tenant string
}

// fill sets ask in place, since copying a struct that was only just written stalls the processor.
func (r *Request) fill(ask *limiter.Request, params *limiter.Params) {
	ask.Key, ask.Plan, ask.Cost, ask.Priority, ask.Tenant = params.KeyFor(r.Key, r.Client), r.Plan, r.Cost, r.Priority, r.Tenant
}

// ErrRefused matches every *Refusal in errors.Is.
var ErrRefused = errors.New("request refused")

// Refusal is the error for a request that was not admitted. It never holds the request's key.
type Refusal struct {
	// Policy is the name of the policy that refused.
	Policy string
	Reason Reason
	// RetryAfter is the time until the same request could be admitted.
	// It is Forever when waiting cannot help.
	RetryAfter time.Duration
	// Remaining is what is left of the allowance, when the rate refused a request that costs more.
	Remaining float64
	// Reset is the time until the allowance is whole again, when the rate refused the request.
	Reset time.Duration

	cause error // the context's error, if that ended a wait
}

func (r *Refusal) Error() string {
	return "request refused by policy " + r.Policy + ": " + r.Reason.String()
}

// Is matches ErrRefused.
func (r *Refusal) Is(target error) bool { return target == ErrRefused }

// Unwrap returns the context's error if the request was given up while it waited.
func (r *Refusal) Unwrap() error { return r.cause }

// WithPriority returns a context whose requests have this priority, unless their Request gives
// one other than Normal. It beats a priority header.
func WithPriority(ctx context.Context, priority Priority) context.Context {
	r := handle.RankFrom(ctx)
	r.Priority, r.HasPriority = priority, true
	return context.WithValue(ctx, handle.RankKey{}, &r)
}

// WithTenant returns a context whose requests belong to this tenant, unless their Request names
// one. It beats the policy's tenant source.
func WithTenant(ctx context.Context, tenant string) context.Context {
	r := handle.RankFrom(ctx)
	r.Tenant = tenant
	return context.WithValue(ctx, handle.RankKey{}, &r)
}

// WithPlan returns a context whose requests are on this plan, unless their Request names one.
// It beats the policy's plan source.
func WithPlan(ctx context.Context, plan string) context.Context {
	r := handle.RankFrom(ctx)
	r.Plan = plan
	return context.WithValue(ctx, handle.RankKey{}, &r)
}
