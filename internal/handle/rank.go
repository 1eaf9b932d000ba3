package handle

import (
	"context"

	"github.com/flyball/flyball/limiter"
)

// Rank is the priority, tenant and plan that a service set on a context. They are kept as one value, a
// *Rank under RankKey, so that Acquire looks only once.
type Rank struct {
	Priority    limiter.Priority
	HasPriority bool
	Tenant      string
	Plan        string
}

// RankKey is the context key of a *Rank.
type RankKey struct{}

// RankFrom returns the zero Rank if ctx has none.
func RankFrom(ctx context.Context) Rank {
	if r, ok := ctx.Value(RankKey{}).(*Rank); ok {
		return *r
	}
	return Rank{}
}
