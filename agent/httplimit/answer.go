package httplimit

import (
	"context"
	"net/http"
	"strconv"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/llm"
	"github.com/flyball/flyball/policy"
)

// reserveEvery tokens, a stream's reservation is raised if the stream has outrun it.
// Doing so for each event could cost a call to Redis for each.
const reserveEvery = 256

// answer reads a response on its way out, for the policies that need its cost or its first content.
// It sees each piece before the client does, so a client's next request finds the last one settled.
// Only the writer uses it.
type answer struct {
	response *response
	client   context.Context
	bill     *tokenBill // nil unless a policy counts tokens
	named    []namedCost
	timed    bool // a policy has first_token, and that is yet to come
	// encodedLater says that an outer middleware has named the encoding that it will itself apply.
	encodedLater bool

	status    int // zero until the headers are written
	abandoned bool
	body      *llm.Answer // nil if nothing is wanted of it
	streamed  bool
	reserved  float64     // the tokens used when the bill was last told
	unwatch   func() bool // stops watching for the client to leave
}

// namedCost is a policy whose cost the service names in a header.
type namedCost struct {
	limiter *agent.Limiter
	header  string
}

func readsAnswers(p *policy.Policy) bool { return p != nil && (!p.Cost.IsZero() || timesFirstToken(p)) }

func timesFirstToken(p *policy.Policy) bool { return p.Adapt != nil && p.Adapt.FirstToken > 0 }

// expectAnswer prepares to read the answer for a claim whose policy readsAnswers, and sets the claim's cost.
func (w *response) expectAnswer(r *http.Request, p *policy.Policy, c *agent.Claim) {
	if w.answer == nil {
		w.answer = &answer{response: w, client: r.Context(), encodedLater: w.Header().Get("Content-Encoding") != ""}
	}
	a := w.answer
	a.timed = a.timed || timesFirstToken(p)
	switch {
	case c.Request.Key == preflightKey:
	case p.Cost.Kind == policy.LLMTokens:
		if a.bill == nil {
			a.bill = newTokenBill(w, r)
		}
		a.bill.claim(c)
	case p.Cost.Kind == policy.ResponseHeader:
		a.named = append(a.named, namedCost{c.Limiter, http.CanonicalHeaderKey(p.Cost.Name)})
	}
}

// prompt returns the request's body if some of it may have been read, or else nil.
func (a *answer) prompt() *prompt {
	if a == nil || a.bill == nil || a.bill.prompt.ReadCloser == nil {
		return nil
	}
	return &a.bill.prompt
}

// admitted returns the request for the handler, which asks only for encodings that can be read.
// isCopy says that r may be changed.
func (a *answer) admitted(r *http.Request, isCopy bool) *http.Request {
	if a.bill != nil {
		a.bill.reserve(0)
	}
	if a.timed {
		a.response.permit.Weigh(float64(r.ContentLength))
	}
	readable := llm.ReadableEncodings(r.Header["Accept-Encoding"])
	if readable == nil || a.bill == nil && !a.timed {
		return r
	}
	if !isCopy {
		r = new(*r)
	}
	r.Header = r.Header.Clone()
	r.Header["Accept-Encoding"] = readable
	return r
}

// begin does nothing after its first call.
func (a *answer) begin(status int) {
	if a.status != 0 {
		return
	}
	header := a.response.Header()
	a.status, a.streamed = status, llm.IsEventStream(header)
	a.abandoned = a.client.Err() != nil || status == http.StatusGatewayTimeout
	a.settleNamed()
	if a.bill != nil || a.timed {
		coding := header.Get("Content-Encoding")
		if a.encodedLater {
			coding = ""
		}
		a.body = llm.NewAnswer(header, coding)
	}
}

func (a *answer) failed() bool { return a.status >= http.StatusMultipleChoices }

// brokeOff reports whether a first token is still awaited from a request that has failed or lost its client.
// The guard must not take that for an answer that was not streamed.
func (a *answer) brokeOff() bool { return a.timed && (a.failed() || a.client.Err() != nil) }

func (a *answer) write(p []byte) {
	a.begin(http.StatusOK)
	if a.bill == nil && !a.timed {
		return
	}
	a.body.Add(p)
	a.noteStream()
	if a.bill == nil {
		return
	}
	if tokens := a.tokens(); a.body.Ended() {
		a.bill.settle(tokens)
	} else if tokens >= a.reserved+reserveEvery {
		a.reserved = tokens
		a.bill.reserve(tokens)
	}
}

// flush makes a stream of any answer of unknown length.
func (a *answer) flush() {
	a.begin(http.StatusOK)
	a.streamed = a.streamed || a.response.Header()["Content-Length"] == nil
	a.noteStream()
}

// noteStream times a stream's first content. From its start, a stream ends as soon as its client leaves.
func (a *answer) noteStream() {
	if !a.timed || !a.streamed || a.failed() {
		return
	}
	w := a.response
	if a.unwatch == nil {
		a.unwatch = context.AfterFunc(a.client, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.permit.Drop()
		})
	}
	if a.body.Begun() {
		a.timed = false
		w.mu.Lock()
		defer w.mu.Unlock()
		w.permit.FirstToken()
	}
}

// tokens is the cost so far.
func (a *answer) tokens() float64 {
	e := a.bill.prompt.estimate()
	switch shown := a.body.Tokens(e.prompt); {
	case e.call == llm.Fetch:
		return 0
	case a.body.Reported():
		return shown
	case e.call == llm.Inquire && (!a.streamed || !a.body.Begun()):
		return 0
	case a.failed() && a.abandoned: // the model may have been at work
		return e.prompt
	case a.failed():
		return 0
	case e.call == llm.Background: // only a Fetch would tell
		return max(shown, e.expected)
	default:
		return shown
	}
}

func (a *answer) end() {
	a.begin(http.StatusOK)
	a.settleNamed() // there may be trailers now
	if a.unwatch != nil {
		a.unwatch()
	}
	if a.body != nil {
		a.body.Close()
	}
	if a.bill != nil {
		a.bill.settle(a.tokens())
	}
	a.bill, a.timed = nil, false // a handler that writes too late must not reach the closed body
}

func (a *answer) settleNamed() {
	w := a.response
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range a.named {
		values := w.Header()[http.TrailerPrefix+n.header]
		if len(values) == 0 {
			values = w.Header()[n.header]
		}
		if len(values) == 0 || w.settled {
			continue
		}
		if cost, err := strconv.ParseFloat(values[len(values)-1], 64); err == nil {
			w.permit.SettleFor(n.limiter, cost)
		}
	}
}
