package httplimit

import (
	"math"
	"net/http"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/llm"
	"github.com/flyball/flyball/internal/handle"
)

// tokenBill is one request's account with its policies that have cost: llm_tokens. Until the answer is
// complete they are charged a reservation, which keeps parallel requests from passing the limit together.
type tokenBill struct {
	response *response
	prompt   prompt
	holds    []hold

	// The response's mu guards the rest.
	floor float64 // what the answer is known to need
	final bool
}

// hold is a reservation under one policy.
type hold struct {
	limiter *agent.Limiter
	// The bounds of an estimate, which are equal if the service gave its own.
	least, most float64
}

func newTokenBill(w *response, r *http.Request) *tokenBill {
	b := &tokenBill{response: w}
	b.prompt.count, b.prompt.ended = llm.NewPrompt(r), func() { b.reserve(0) }
	if hasBody(r) {
		b.prompt.ReadCloser = r.Body
		b.prompt.readAhead(r)
	}
	return b
}

// claim sets the cost that a request must find room for. That is all that it is expected to use, if so
// much is left. If not, a guess is no reason to refuse it, and nor is a bound that could never fit:
// it takes all that is left, so that no other request can go beside it.
func (b *tokenBill) claim(c *agent.Claim) {
	if c.Request.Cost != 0 {
		b.holds = append(b.holds, hold{c.Limiter, c.Request.Cost, c.Request.Cost})
		return
	}
	most := largestCharge(c)
	b.holds = append(b.holds, hold{c.Limiter, 1, most})
	e := b.prompt.estimate()
	cost := e.stated
	if cost > most {
		cost = e.prompt
	}
	if e.expected > cost {
		cost = max(cost, min(e.expected, math.Floor(c.Limiter.Peek(c.Request).Remaining)))
	}
	c.Request.Cost = max(1, min(cost, most))
}

// largestCharge is the most that a whole allowance admits at once.
func largestCharge(c *agent.Claim) float64 {
	params := handle.Params(c.Limiter)
	rule, _ := params.RuleFor(params.KeyFor(c.Request.Key, c.Request.Client), c.Request.Plan)
	switch {
	case rule.Unlimited:
		return math.Inf(1)
	case params.Shared != nil && params.Shared.Shards > 1:
		return max(1, math.Floor(rule.Capacity()/float64(params.Shared.Shards)))
	}
	return max(1, rule.Capacity())
}

// reserve brings the reservations up to date with the prompt, and with the tokens used so far.
func (b *tokenBill) reserve(used float64) {
	expected := b.prompt.estimate().expected
	w := b.response
	w.mu.Lock()
	defer w.mu.Unlock()
	if b.final || w.settled {
		return
	}
	b.floor = max(b.floor, used)
	for _, h := range b.holds {
		w.permit.SettleFor(h.limiter, max(b.floor, h.least, min(expected, h.most)))
	}
}

// settle charges the true cost in place of the reservations.
func (b *tokenBill) settle(tokens float64) {
	w := b.response
	w.mu.Lock()
	defer w.mu.Unlock()
	b.final = true
	if w.settled {
		return
	}
	for _, h := range b.holds {
		w.permit.SettleFor(h.limiter, tokens)
	}
}
