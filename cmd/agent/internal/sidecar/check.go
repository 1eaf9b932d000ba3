package sidecar

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

// MountCheck adds /v1/check, which decides by the rate alone: its callers never say when a request ends.
func MountCheck(mux *http.ServeMux, a *agent.Agent, log *slog.Logger) {
	h := &checkHandler{agent: a, way: &wayIn{log: log, name: "/v1/check", takesKeys: true}, contentType: []string{"application/json"}}
	h.buffers.New = func() any { return new([]byte) }
	mux.Handle("GET /v1/check", h)
	mux.Handle("POST /v1/check", h)
}

// usualChecks fit on the stack.
const usualChecks = 2

type checkHandler struct {
	agent       *agent.Agent
	way         *wayIn
	contentType []string // shared by every response
	buffers     sync.Pool
}

// check is one question, from the query or from a batch.
type check struct {
	Policy   string   `json:"policy"`
	Key      string   `json:"key"`
	Cost     *float64 `json:"cost"`
	Priority string   `json:"priority"`
	Tenant   string   `json:"tenant"`
}

// requestError is a mistake in a request, with the status to answer.
type requestError struct {
	status  int
	Message string `json:"error"`
}

func failf(status int, format string, args ...any) *requestError {
	return &requestError{status, fmt.Sprintf(format, args...)}
}

func (h *checkHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["Content-Type"] = h.contentType
	checks, batch, fault := readChecks(w, r, make([]check, 0, usualChecks))
	claims := slices.Grow(make([]agent.Claim, 0, usualChecks), len(checks))[:len(checks)]
	for i := 0; i < len(checks) && fault == nil; i++ {
		claims[i], fault = h.claim(&checks[i], r)
	}
	if fault != nil {
		w.WriteHeader(fault.status)
		_ = json.NewEncoder(w).Encode(fault)
		return
	}
	verdicts, admitted := agent.CheckAll(claims...)
	i := tightest(verdicts)
	buffer := h.buffers.Get().(*[]byte)
	defer h.buffers.Put(buffer)
	body := appendVerdict((*buffer)[:0], claims[i].Limiter, verdicts[i])
	if batch || len(claims) > 1 {
		body = append(body, `,"checks":[`...)
		for i, v := range verdicts {
			body = append(appendVerdict(body, claims[i].Limiter, v), "},"...)
		}
		body[len(body)-1] = ']'
	}
	*buffer = append(body, "}\n"...)
	if !admitted {
		httplimit.SetHeaders(w.Header(), claims[i].Limiter, claims[i].Request.Key, verdicts[i])
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(*buffer)
}

func (h *checkHandler) claim(c *check, r *http.Request) (agent.Claim, *requestError) {
	if c.Policy == "" {
		return agent.Claim{}, failf(http.StatusBadRequest, "policy is empty")
	}
	l, ok := h.agent.Lookup(c.Policy)
	if !ok {
		return agent.Claim{}, failf(http.StatusNotFound, "no policy is named %s", strictyaml.Quote(c.Policy))
	}
	h.way.note(l)
	req := httplimit.Request(l, r) // for callers that pass their client's headers on
	if p := l.Policy(); p != nil && c.Key != "" {
		req.Key = p.Key.Spell(c.Key)
	}
	req.Tenant = cmp.Or(c.Tenant, req.Tenant)
	if c.Cost != nil {
		if req.Cost = *c.Cost; !validCost(req.Cost) {
			return agent.Claim{}, badCost()
		}
	}
	if c.Priority != "" {
		if req.Priority, ok = limiter.ParsePriority(c.Priority); !ok {
			return agent.Claim{}, failf(http.StatusBadRequest, badPriority)
		}
	}
	return agent.Claim{Limiter: l, Request: req}, nil
}

const badPriority = "priority must be low, normal, high or critical"

func validCost(cost float64) bool { return cost != 0 && limiter.ValidAmount(cost) }

func badCost() *requestError {
	return failf(http.StatusBadRequest, "cost must be a number above 0 and at most %g", limiter.MaxAmount)
}

// tightest picks the verdict that speaks for all: the refusal with the longest wait, or else the least remaining.
func tightest(verdicts []agent.Verdict) (best int) {
	for i, v := range verdicts {
		switch b := verdicts[best]; {
		case v.Refused() && (!b.Refused() || v.Wait > b.Wait), !b.Refused() && v.Remaining < b.Remaining:
			best = i
		}
	}
	return best
}

// appendVerdict writes a JSON object but for its closing brace. encoding/json would cost more
// than the decision, and a policy's name needs no escaping.
func appendVerdict(b []byte, l *agent.Limiter, v agent.Verdict) []byte {
	b = strconv.AppendBool(append(b, `{"admitted":`...), !v.Refused())
	b = append(append(b, `,"policy":"`...), l.Name()...)
	b = append(append(b, `","reason":"`...), v.Reason.String()...)
	if v.Shadowed != limiter.Admitted {
		b = append(append(b, `","shadowed":"`...), v.Shadowed.String()...)
	}
	b = strconv.AppendInt(append(b, `","remaining":`...), int64(min(v.Remaining, limiter.MaxAmount)), 10)
	b = appendSeconds(append(b, `,"reset":`...), v.Reset)
	if v.Refused() && v.Wait != limiter.Forever {
		b = appendSeconds(append(b, `,"retry_after":`...), v.Wait)
	}
	return b
}

// appendSeconds rounds up to a millisecond.
func appendSeconds(b []byte, d time.Duration) []byte {
	return strconv.AppendFloat(b, math.Ceil(float64(d)/float64(time.Millisecond))/1000, 'f', -1, 64)
}
