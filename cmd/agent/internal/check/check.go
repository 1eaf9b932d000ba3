package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/internal/ends"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Mount adds /v1/check, /v1/usage, and /v1/acquire with its ends to mux.
func Mount(mux *http.ServeMux, a *agent.Agent, keeper *permits.Keeper, log *slog.Logger) {
	h := newHandler(a, nil, &wayin.Way{Log: log, Name: "/v1/check", TakesKeys: true})
	acquire := newHandler(a, keeper, &wayin.Way{Log: log, Name: "/v1/acquire", TakesKeys: true, SeesEnds: true, SeesAnswers: true})
	for _, method := range []string{"GET", "POST"} {
		mux.Handle(method+" /v1/check", h)
		mux.Handle(method+" /v1/acquire", acquire)
		mux.HandleFunc(method+" /v1/first-token", acquire.firstToken)
		mux.HandleFunc(method+" /v1/done", acquire.done)
	}
	mux.HandleFunc("GET /v1/usage", h.serveUsage)
}

func newHandler(a *agent.Agent, keeper *permits.Keeper, way *wayin.Way) *handler {
	h := &handler{agent: a, keeper: keeper, way: way, contentType: []string{"application/json"}}
	h.buffers.New = func() any { return new([]byte) }
	return h
}

// usualChecks is how many checks a request can have before their lists move from the stack to the heap.
const usualChecks = 2

type handler struct {
	agent       *agent.Agent
	keeper      *permits.Keeper // nil for /v1/check
	way         *wayin.Way
	contentType []string  // shared by every response
	buffers     sync.Pool // of *[]byte, for bodies
}

// check is one question, from the query or from a batch.
type check struct {
	Policy   string
	Key      string
	Cost     *float64
	Priority string
	Tenant   string
	Plan     string
	IP       string
	// These are for /v1/acquire. Hold is in seconds, and Size is that of a prompt.
	Hold float64
	Size float64
}

// requestError is a mistake in a request, with the status to answer.
type requestError struct {
	status  int
	Message string `json:"error"`
}

func (e *requestError) write(w http.ResponseWriter) {
	w.WriteHeader(e.status)
	_ = json.NewEncoder(w).Encode(e)
}

func failf(status int, format string, args ...any) *requestError {
	return &requestError{status, fmt.Sprintf(format, args...)}
}

func badRequestf(format string, args ...any) *requestError {
	return failf(http.StatusBadRequest, format, args...)
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["Content-Type"] = h.contentType
	checks, batch, fault := readChecks(w, r, make([]check, 0, usualChecks))
	claims := slices.Grow(make([]agent.Claim, 0, usualChecks), len(checks))[:len(checks)]
	for i := 0; i < len(checks) && fault == nil; i++ {
		claims[i], fault = h.claim(&checks[i], r)
	}
	if fault != nil {
		fault.write(w)
		return
	}
	for i := range claims {
		h.way.Review(claims[i].Limiter)
	}
	var verdicts []agent.Verdict
	var admitted bool
	var permit string
	if h.keeper == nil {
		verdicts, admitted = agent.CheckAll(claims...)
	} else {
		a := h.acquire(r, checks, claims)
		claims, verdicts, admitted, permit = a.Claims, a.Verdicts, a.Admitted, a.Permit
	}
	i := wayin.Tightest(verdicts)
	buffer := h.buffers.Get().(*[]byte)
	defer h.buffers.Put(buffer)
	body := appendVerdict((*buffer)[:0], claims[i].Limiter, verdicts[i])
	if permit != "" {
		body = append(append(append(body, `,"permit":"`...), permit...), '"')
	}
	if batch || len(checks) > 1 {
		body = append(body, `,"checks":[`...)
		for i, v := range verdicts {
			body = append(appendVerdict(body, claims[i].Limiter, v), "},"...)
		}
		body[len(body)-1] = ']'
	}
	*buffer = append(body, "}\n"...)
	if !admitted {
		httplimit.SetHeaders(w.Header(), claims[i].Limiter, claims[i].Request, verdicts[i])
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(*buffer)
}

// claim turns a check into what it asks of its policy.
func (h *handler) claim(c *check, r *http.Request) (agent.Claim, *requestError) {
	if c.Policy == "" {
		return agent.Claim{}, badRequestf("policy is empty")
	}
	if c.Hold != 0 && (h.keeper == nil || !(c.Hold > 0 && c.Hold <= ends.LongestLife.Seconds())) {
		return agent.Claim{}, badHold()
	}
	if c.Size != 0 && (h.keeper == nil || !limiter.ValidAmount(c.Size)) {
		return agent.Claim{}, badSize()
	}
	l, ok := h.agent.Lookup(c.Policy)
	if !ok {
		return agent.Claim{}, failf(http.StatusNotFound, "no policy is named %s", strictyaml.Quote(c.Policy))
	}
	req := httplimit.Request(l, r) // for callers that pass their client's headers on
	if fault := c.identify(l.Policy(), &req); fault != nil {
		return agent.Claim{}, fault
	}
	req.Tenant, req.Plan = cmp.Or(c.Tenant, req.Tenant), cmp.Or(c.Plan, req.Plan)
	if c.Cost != nil {
		if err := wayin.CheckCost(*c.Cost); err != nil {
			return agent.Claim{}, badRequestf("%v", err)
		}
		req.Cost = *c.Cost
	}
	if c.Priority != "" {
		priority, err := wayin.ParsePriority(c.Priority)
		if err != nil {
			return agent.Claim{}, badRequestf("%v", err)
		}
		req.Priority = priority
	}
	return agent.Claim{Limiter: l, Request: req}, nil
}

// identify sets the key and the client's address. The address is never the caller's own, or exempting
// the network that a service is in would exempt all its clients.
func (c *check) identify(p *policy.Policy, req *agent.Request) *requestError {
	req.Client = netip.Addr{}
	if c.IP != "" {
		client, err := netip.ParseAddr(c.IP)
		if err != nil {
			return badRequestf("ip must be an IP address, with no port")
		}
		req.Client = client
	}
	switch {
	case p == nil:
	case c.Key != "":
		req.Key = p.Key.Spell(c.Key)
	case c.IP != "" && p.Key.Kind == policy.FromIP:
		req.Key = p.Key.Spell(c.IP)
	}
	return nil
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
