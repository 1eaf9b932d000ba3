package auth

import (
	"cmp"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/strictyaml"
)

// gateway is how one kind of gateway asks. Each has its own path, so that no header which a
// client can send decides which headers are believed.
type gateway struct {
	// uriInQuery is for Envoy, which keeps the method and host, and appends the URI to the query.
	uriInQuery bool
	// authRequest is for nginx, which may ask again about one request, and takes only 403 for no.
	authRequest bool
}

// requestIDHeader carries nginx's $request_id.
const requestIDHeader = "Flyball-Request-Id"

// Handler answers gateways that ask about each request before they forward it.
type Handler struct {
	agent   *agent.Agent
	log     *slog.Logger
	routing atomic.Pointer[routing] // nil without a routes file
	charged *chargeLog

	way      *wayin.Way
	loggedAt atomic.Int64 // the Unix minute of the last error logged
}

// routing is one version of the routes file. The table's answers are indexes into list.
type routing struct {
	list  []routes.Route
	table routes.Table
}

// Mount adds /v1/auth/NAME to mux for each kind of gateway.
func Mount(mux *http.ServeMux, a *agent.Agent, log *slog.Logger) *Handler {
	h := &Handler{agent: a, log: log, charged: newChargeLog(), way: &wayin.Way{Log: log, Name: "/v1/auth"}}
	for name, g := range map[string]gateway{"nginx": {authRequest: true}, "caddy": {}, "traefik": {}, "envoy": {uriInQuery: true}} {
		mux.HandleFunc("/v1/auth/"+name, func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, g) })
	}
	return h
}

// SetRoutes replaces the routes, which serve gateways that ask with ?routes.
func (h *Handler) SetRoutes(list []routes.Route) {
	h.routing.Store(&routing{list, routes.NewTable(list)})
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, g gateway) {
	q, err := g.read(r, h.routing.Load() != nil)
	if err != nil {
		h.logError("A gateway is set up wrongly, so its requests fail", "path", r.URL.Path, "err", err)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if q.healthCheck {
		return
	}
	set, ok := h.routes(&q)
	if !ok {
		http.Error(w, "the path must be well formed, with no # and no .. segment", g.status(http.StatusBadRequest))
		return
	}
	claims := h.claims(&q, set)
	verdicts, admitted := agent.CheckAll(claims...)
	if admitted {
		for _, c := range claims {
			h.charged.add(q.requestID, c.Limiter.Name())
		}
		return
	}
	i := wayin.Tightest(verdicts)
	httplimit.SetHeaders(w.Header(), claims[i].Limiter, claims[i].Request, verdicts[i])
	refusal := agent.Refusal{Policy: claims[i].Limiter.Name(), Reason: verdicts[i].Reason}
	http.Error(w, refusal.Error(), g.status(http.StatusTooManyRequests))
}

// status is the code that makes this gateway refuse a request.
func (g gateway) status(meant int) int {
	if g.authRequest {
		return http.StatusForbidden
	}
	return meant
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
	for _, name := range set.Policies() {
		if h.charged.has(q.requestID, name) {
			continue
		}
		l, ok := h.agent.Lookup(name)
		if !ok {
			h.logError("A gateway names a policy that does not exist, so it limits nothing; check the spelling and the controller",
				"policy", strictyaml.Quote(name))
			continue
		}
		h.way.Review(l)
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
