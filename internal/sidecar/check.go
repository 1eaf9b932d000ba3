package sidecar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

const (
	maxChecks     = 100
	maxQueryBytes = 16 << 10
	maxBatchBytes = 256 << 10
	batchTimeout  = 5 * time.Second
)

// MountCheck adds /v1/check, which decides by the rate alone: its callers never say when a request ends.
func MountCheck(mux *http.ServeMux, a *agent.Agent) {
	h := &checkHandler{agent: a, contentType: []string{"application/json"}}
	mux.Handle("GET /v1/check", h)
	mux.Handle("POST /v1/check", h)
}

type checkHandler struct {
	agent       *agent.Agent
	contentType []string // shared by every response
}

// check is one question, from the query or from a batch.
type check struct {
	Policy   string   `json:"policy"`
	Key      string   `json:"key"`
	Cost     *float64 `json:"cost"`
	Priority string   `json:"priority"`
	Tenant   string   `json:"tenant"`
}

// result is one policy's answer. Times are in seconds.
type result struct {
	Admitted   bool     `json:"admitted"`
	Policy     string   `json:"policy"`
	Reason     string   `json:"reason"`
	Remaining  int64    `json:"remaining"`
	Reset      float64  `json:"reset"`
	RetryAfter float64  `json:"retry_after,omitzero"`
	Shadowed   string   `json:"shadowed,omitzero"`
	Checks     []result `json:"checks,omitzero"`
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
	checks, batch, fault := readChecks(w, r)
	claims := make([]agent.Claim, len(checks))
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
	answer := describe(claims[i].Limiter, verdicts[i])
	if batch || len(claims) > 1 {
		for i, v := range verdicts {
			answer.Checks = append(answer.Checks, describe(claims[i].Limiter, v))
		}
	}
	if !admitted {
		httplimit.SetHeaders(w.Header(), claims[i].Limiter, claims[i].Request.Key, verdicts[i])
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_ = json.NewEncoder(w).Encode(&answer)
}

func (h *checkHandler) claim(c *check, r *http.Request) (agent.Claim, *requestError) {
	if c.Policy == "" {
		return agent.Claim{}, failf(http.StatusBadRequest, "policy is empty")
	}
	l, ok := h.agent.Lookup(c.Policy)
	if !ok {
		return agent.Claim{}, failf(http.StatusNotFound, "no policy is named %s", strictyaml.Quote(c.Policy))
	}
	req := httplimit.Request(l, r) // for callers that pass their client's headers on
	req.Key, req.Tenant = cmp.Or(c.Key, req.Key), cmp.Or(c.Tenant, req.Tenant)
	if c.Cost != nil {
		if req.Cost = *c.Cost; req.Cost == 0 || !limiter.ValidAmount(req.Cost) {
			return agent.Claim{}, badCost()
		}
	}
	if c.Priority != "" {
		if req.Priority, ok = limiter.ParsePriority(c.Priority); !ok {
			return agent.Claim{}, failf(http.StatusBadRequest, "priority must be low, normal, high or critical")
		}
	}
	return agent.Claim{Limiter: l, Request: req}, nil
}

func badCost() *requestError {
	return failf(http.StatusBadRequest, "cost must be a number above 0 and at most %g", limiter.MaxAmount)
}

func readChecks(w http.ResponseWriter, r *http.Request) (checks []check, batch bool, fault *requestError) {
	var body []byte
	if r.ContentLength != 0 {
		if body, fault = readBody(w, r); fault != nil {
			return nil, false, fault
		}
	}
	switch batch = len(body) > 0 && string(body) != "{}"; {
	case batch && r.URL.RawQuery != "":
		fault = failf(http.StatusBadRequest, "give the checks in the query or in the body, not both")
	case batch:
		checks, fault = parseBatch(body)
	default:
		checks, fault = parseQuery(r.URL.RawQuery)
	}
	return checks, batch, fault
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *requestError) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(batchTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBatchBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, failf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBatchBytes)
	} else if err != nil {
		return nil, failf(http.StatusBadRequest, "the body was cut short, or took over %v", batchTimeout)
	}
	return bytes.TrimSpace(body), nil
}

func parseQuery(raw string) ([]check, *requestError) {
	if len(raw) > maxQueryBytes {
		return nil, failf(http.StatusRequestURITooLong, "the query is over %d bytes", maxQueryBytes)
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, failf(http.StatusBadRequest, "malformed query: %v", err)
	}
	for _, name := range [...]string{"key", "cost", "priority", "tenant"} {
		if len(query[name]) > 1 {
			return nil, failf(http.StatusBadRequest, "%s is given twice; to give each policy its own, post a JSON batch", name)
		}
	}
	c := check{Key: query.Get("key"), Priority: query.Get("priority"), Tenant: query.Get("tenant")}
	if query.Has("cost") {
		cost, err := strconv.ParseFloat(query.Get("cost"), 64)
		if err != nil {
			return nil, badCost()
		}
		c.Cost = &cost
	}
	names := query["policy"]
	if len(names) == 0 || len(names) > maxChecks {
		return nil, failf(http.StatusBadRequest, "give policy=NAME, from 1 to %d times", maxChecks)
	}
	var checks []check
	for i, name := range names {
		if c.Policy = name; !slices.Contains(names[:i], name) {
			checks = append(checks, c)
		}
	}
	return checks, nil
}

func parseBatch(body []byte) ([]check, *requestError) {
	var batch struct {
		Checks []check `json:"checks"`
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&batch); {
	case err != nil:
		return nil, failf(http.StatusBadRequest, `the body must be like {"checks": [{"policy": "NAME"}]}: %.200s`, err)
	case decoder.InputOffset() < int64(len(body)):
		return nil, failf(http.StatusBadRequest, "the body goes on after its JSON object")
	case len(batch.Checks) == 0 || len(batch.Checks) > maxChecks:
		return nil, failf(http.StatusBadRequest, "checks must have from 1 to %d items", maxChecks)
	}
	return batch.Checks, nil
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

func describe(l *agent.Limiter, v agent.Verdict) result {
	seconds := func(d time.Duration) float64 {
		if d == limiter.Forever {
			return 0
		}
		return math.Ceil(float64(d)/float64(time.Millisecond)) / 1000
	}
	r := result{
		Admitted: !v.Refused(), Policy: l.Name(), Reason: v.Reason.String(),
		Remaining: int64(min(v.Remaining, limiter.MaxAmount)), Reset: seconds(v.Reset), RetryAfter: seconds(v.Wait),
	}
	if v.Shadowed != limiter.Admitted {
		r.Shadowed = v.Shadowed.String()
	}
	return r
}
