package auth

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/cmd/agent/internal/recent"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/strictyaml"
)

// Handler answers gateways that ask about each request before they forward it.
type Handler struct {
	agent   *agent.Agent
	keeper  *permits.Keeper
	log     *slog.Logger
	routing atomic.Pointer[routing] // nil without a routes file
	charged *recent.Set[charge]

	withEnds, withoutEnds *wayin.Way
	loggedAt              atomic.Int64 // the Unix minute of the last error logged
}

// charge is a policy that a request has paid. It is remembered because nginx asks again after each internal redirect.
type charge struct{ requestID, policy string }

// routing is one version of the routes file. The table's answers are indexes into list.
type routing struct {
	list  []routes.Route
	table routes.Table
}

// New returns a Handler with no routes.
func New(a *agent.Agent, keeper *permits.Keeper, log *slog.Logger) *Handler {
	return &Handler{
		agent: a, keeper: keeper, log: log, charged: recent.NewSet[charge](),
		withoutEnds: &wayin.Way{Log: log, Name: "/v1/auth"},
		withEnds:    &wayin.Way{Log: log, Name: "gateway", SeesEnds: true, MissesTokens: true},
	}
}

// SetRoutes replaces the routes, which serve gateways that ask with ?routes.
func (h *Handler) SetRoutes(list []routes.Route) {
	h.routing.Store(&routing{list, routes.NewTable(list)})
}

// Answer is what a gateway is to do with a request.
type Answer struct {
	// Status is 200 to forward it. Any other is for the client, with Header and Body.
	Status int
	Header http.Header
	Body   string
	// Misconfigured says that the gateway is to blame for the status, and not its client.
	Misconfigured bool
	// Permit, if there is one, is to be ended when the request does, even if that is refused.
	Permit string
}

// longestWait in a queue leaves time to answer within the second that the shipped configurations allow.
// A gateway that gives up on the agent admits the request.
const longestWait = 750 * time.Millisecond

// Ask decides on one request.
func (h *Handler) Ask(ctx context.Context, asked Question) Answer {
	q, err := asked.parse(h.routing.Load() != nil)
	if err != nil {
		h.logError("A gateway is set up wrongly, so its requests fail", "via", asked.Via, "err", err)
		return Answer{Status: http.StatusBadRequest, Body: err.Error(), Misconfigured: true}
	}
	if q.healthCheck {
		return Answer{Status: http.StatusOK}
	}
	set, ok := h.routes(&q)
	if !ok {
		return Answer{Status: http.StatusBadRequest, Body: "the path must be well formed, with no # and no .. segment"}
	}
	claims := h.claims(&q, set)
	if q.ends {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, longestWait)
		defer cancel()
	}
	a := h.keeper.Admit(ctx, permits.Caller{Via: asked.Via, Gateway: true, NoEnds: !q.ends, Name: q.name, Hold: asked.Hold}, claims)
	if a.Admitted {
		for _, c := range claims {
			if q.requestID != "" {
				h.charged.Add(charge{q.requestID, c.Limiter.Name()})
			}
		}
		return Answer{Status: http.StatusOK, Permit: a.Permit}
	}
	i, header := wayin.Tightest(a.Verdicts), http.Header{}
	httplimit.SetHeaders(header, a.Claims[i].Limiter, a.Claims[i].Request, a.Verdicts[i])
	refusal := agent.Refusal{Policy: a.Claims[i].Limiter.Name(), Reason: a.Verdicts[i].Reason}
	return Answer{Status: http.StatusTooManyRequests, Header: header, Body: refusal.Error(), Permit: a.Permit}
}

// routes gives a request's routes. It is not ok if the client's path cannot be read.
func (h *Handler) routes(q *question) (set routes.Set, ok bool) {
	if q.original.URL == nil {
		return nil, false
	}
	rest := &routes.Route{Policies: q.policies}
	if !q.routes {
		return routes.Set{rest}, true
	}
	current := h.routing.Load()
	indexes, ok := current.table.Match(q.original, make([]int, 0, 8))
	for _, i := range indexes {
		if i == len(current.list) {
			set = append(set, rest)
		} else {
			set = append(set, &current.list[i])
		}
	}
	return set, ok
}

// claims leaves out policies that the request has already paid, and those that do not
// exist: with etcd they may come later, and an outage there must not become one here.
func (h *Handler) claims(q *question, set routes.Set) (claims []agent.Claim) {
	way := h.withoutEnds
	if q.ends {
		way = h.withEnds
	}
	for _, name := range set.Policies() {
		if q.requestID != "" && h.charged.Has(charge{q.requestID, name}) {
			continue
		}
		l, ok := h.agent.Lookup(name)
		if !ok {
			h.logError("A gateway names a policy that does not exist, so it limits nothing; check the spelling and the controller",
				"policy", strictyaml.Quote(name))
			continue
		}
		way.Review(l)
		req := httplimit.Request(l, q.original)
		if q.hasPriority {
			req.Priority = q.priority
		}
		cost, priority := set.Weigh(name, q.cost, req.Priority)
		req.Cost, req.Priority = cmp.Or(req.Cost, cost), priority // a CORS preflight keeps the cost that httplimit gave it
		claims = append(claims, agent.Claim{Limiter: l, Request: req})
	}
	return claims
}

// logError writes at most a line a minute, however many requests meet the mistake.
func (h *Handler) logError(message string, args ...any) {
	if minute := time.Now().Unix() / 60; h.loggedAt.Swap(minute) != minute {
		h.log.Error(message, args...)
	}
}
