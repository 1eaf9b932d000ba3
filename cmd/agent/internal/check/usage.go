package check

import (
	"encoding/json"
	"math"
	"net/http"

	"github.com/flyball/flyball/limiter"
)

// usage is the answer of /v1/usage. Its figures are whole, and rounded so as never to promise too much.
type usage struct {
	Limit     int64  `json:"limit"`
	Used      int64  `json:"used"`
	Remaining int64  `json:"remaining"`
	Reset     int64  `json:"reset"`
	Plan      string `json:"plan,omitzero"`
	LastPlan  string `json:"last_plan,omitzero"`
}

func (h *handler) serveUsage(w http.ResponseWriter, r *http.Request) {
	w.Header()["Content-Type"] = h.contentType
	w.Header().Set("Cache-Control", "no-store") // the key may be in a header, which a cache would not heed
	answer, fault := h.readUsage(r)
	if fault != nil {
		fault.write(w)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (h *handler) readUsage(r *http.Request) (usage, *requestError) {
	checks, fault := parseQuery(r.URL.RawQuery, nil)
	if fault != nil {
		return usage{}, fault
	}
	if len(checks) > 1 {
		return usage{}, badRequestf("give policy=NAME once")
	}
	claim, fault := h.claim(&checks[0], r)
	if fault != nil {
		return usage{}, fault
	}
	u, err := claim.Limiter.Usage(claim.Request)
	if err != nil {
		return usage{}, failf(http.StatusServiceUnavailable, "%v", err)
	}
	const slop = 1e-6 // a count comes of a rate times a period, and may be a hair from whole
	down := func(x float64) int64 { return int64(min(x+slop, limiter.MaxAmount)) }
	return usage{
		Limit: down(u.Limit), Used: int64(math.Ceil(u.Used - slop)), Remaining: down(u.Remaining),
		Reset: int64(math.Ceil(u.Reset.Seconds())), Plan: u.Plan, LastPlan: u.LastPlan,
	}, nil
}
