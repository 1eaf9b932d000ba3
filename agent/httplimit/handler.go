package httplimit

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Handler passes the requests that l admits to next, and answers the rest with 429.
func Handler(l *agent.Limiter, next http.Handler) http.Handler {
	return Options{Limiters: []*agent.Limiter{l}}.Handler(next)
}

// Options is for a handler with several policies, a fallback, or keys and costs of its own.
type Options struct {
	// Limiters must all admit a request. A refusal by one charges none.
	Limiters []*agent.Limiter
	// Fallback answers refused requests in place of the 429; RefusalFrom tells it why.
	// The headers of the refusal, such as Retry-After, are already set.
	Fallback http.Handler
	// Adjust can change what is asked of each limiter, after the policy's sources have been read.
	Adjust func(r *http.Request, c agent.Claim) agent.Request
}

// Handler passes the requests that are admitted to next. A request holds its place in flight until
// next returns or panics, or its response turns out to be a stream: see Stream. While next is
// reading the body or writing the response, the request is paused: see agent.Permit.Pause.
func (o Options) Handler(next http.Handler) http.Handler {
	o.Limiters = slices.Clone(o.Limiters)
	h := &handler{Options: o, next: next, quotas: make([]atomic.Pointer[quota], len(o.Limiters))}
	h.permits.New = func() any { return new(agent.Permit) }
	for _, l := range o.Limiters {
		h.bodies = append(h.bodies, refusalBodies(l))
	}
	return h
}

type handler struct {
	Options
	next    http.Handler
	quotas  []atomic.Pointer[quota]   // one for each limiter
	bodies  [][verdict.Reasons][]byte // likewise
	permits sync.Pool                 // ended ones, since a new one would be most of what a request allocates
}

// quota is a limiter's RateLimit-Policy items, which hold until its parameters change.
type quota struct {
	params *limiter.Params
	policy *policy.Policy
	item   string
	plans  map[string]string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	claims := slices.Grow(make([]agent.Claim, 0, 2), len(h.Limiters))[:len(h.Limiters)]
	admitted := &response{ResponseWriter: w, handler: h}
	for i, l := range h.Limiters {
		claims[i].Limiter = l
		describe(l, r, &claims[i].Request)
		if h.Adjust != nil {
			claims[i].Request = h.Adjust(r, claims[i])
		}
	}
	for i, l := range h.Limiters { // after every Adjust, since both may read the body
		if p := l.Policy(); readsAnswers(p) {
			admitted.expectAnswer(r, p, &claims[i])
		}
	}
	prompt := admitted.answer.prompt()
	if prompt != nil {
		defer prompt.release(r)
	}
	var err error
	permit := h.permits.Get().(*agent.Permit)
	*permit, err = agent.AcquireAll(r.Context(), claims...)
	if err != nil {
		h.permits.Put(permit)
		if prompt != nil { // a fallback gets the whole body
			r = new(*r)
			r.Body = prompt
		}
		h.refuse(w, r, claims, err)
		return
	}
	admitted.permit = permit
	returned := false
	defer func() { admitted.end(returned) }()
	h.advertise(admitted, claims)
	if hasBody(r) {
		body := newUpload(admitted.watchClient(), r)
		defer body.handBack()
		if prompt != nil {
			body.body = prompt
		}
		r = &body.request
	}
	if admitted.answer != nil {
		r = admitted.answer.admitted(r, hasBody(r))
	}
	h.next.ServeHTTP(admitted, r)
	returned = true
}

// advertise is SetHeaders for an admitted request, with as few allocations as can be.
func (h *handler) advertise(w *response, claims []agent.Claim) {
	var quotas string
	usage := make([]byte, 0, 64)
	for i := range claims {
		l, item := claims[i].Limiter, h.quotaItem(i, &claims[i].Request)
		if item == "" {
			continue
		}
		if quotas == "" {
			quotas = item
		} else {
			quotas, usage = quotas+", "+item, append(usage, ", "...)
		}
		usage = appendUsage(usage, l, w.permit.Verdict(l))
	}
	if quotas != "" {
		addLimits(w.Header(), &w.fields, quotas, string(usage))
	}
}

// quotaItem is empty if there is nothing to advertise.
func (h *handler) quotaItem(i int, req *agent.Request) string {
	l := h.Limiters[i]
	params := handle.Params(l)
	key := params.KeyFor(req.Key, req.Client)
	if _, special := params.Exceptions[key]; special || params.Overrides.MayHave(key) {
		return quotaItem(l, params, key, req.Plan)
	}
	q, p := h.quotas[i].Load(), l.Policy()
	if q == nil || q.params != params || q.policy != p {
		q = &quota{params, p, quotaItem(l, params, key, ""), map[string]string{}}
		for plan := range params.Plans {
			q.plans[plan] = quotaItem(l, params, key, plan)
		}
		h.quotas[i].Store(q)
	}
	if item, ok := q.plans[req.Plan]; ok {
		return item
	}
	return q.item
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, claims []agent.Claim, err error) {
	refusal, _ := errors.AsType[*agent.Refusal](err) // AcquireAll has no other error
	i := slices.IndexFunc(h.Limiters, func(l *agent.Limiter) bool { return l.Name() == refusal.Policy })
	key, v := claims[i].Request.Key, agent.Verdict{Reason: refusal.Reason, Wait: refusal.RetryAfter, Remaining: refusal.Remaining}
	// A flood is mostly refusals, so all the headers' values share one allocation.
	values, header := make([]string, limitHeaders+2), w.Header()
	setHeaders(header, values[:limitHeaders], h.Limiters[i], key, v, h.quotaItem(i, &claims[i].Request))
	if h.Fallback != nil {
		h.Fallback.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), refusalKey{}, refusal)))
		return
	}
	// The rest is what http.Error does, at less cost.
	values = values[limitHeaders:]
	values[0], header["Content-Type"] = "text/plain; charset=utf-8", values[0:1:1]
	values[1], header["X-Content-Type-Options"] = "nosniff", values[1:]
	delete(header, "Content-Length")
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = w.Write(h.bodies[i][refusal.Reason])
}

// refusalBodies are those of l's 429s, by reason.
func refusalBodies(l *agent.Limiter) (bodies [verdict.Reasons][]byte) {
	for reason := range bodies {
		refusal := agent.Refusal{Policy: l.Name(), Reason: agent.Reason(reason)}
		bodies[reason] = []byte(refusal.Error() + "\n")
	}
	return bodies
}

type refusalKey struct{}

// RefusalFrom tells a fallback handler why its request was refused. Anywhere else it returns nil.
func RefusalFrom(r *http.Request) *agent.Refusal {
	refusal, _ := r.Context().Value(refusalKey{}).(*agent.Refusal)
	return refusal
}
