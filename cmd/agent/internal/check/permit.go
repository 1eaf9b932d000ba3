package check

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/internal/ends"
	"github.com/flyball/flyball/limiter"
)

func (h *handler) acquire(r *http.Request, checks []check, claims []agent.Claim) permits.Answer {
	caller := permits.Caller{Via: "acquire"}
	for i := range checks {
		caller.Hold = max(caller.Hold, time.Duration(checks[i].Hold*float64(time.Second)))
		caller.Size = max(caller.Size, checks[i].Size)
	}
	return h.keeper.Admit(r.Context(), caller, slices.Clone(claims)) // the copy lets a check's stay on the stack
}

func badHold() *requestError {
	return badRequestf("hold is for /v1/acquire, and is a number of seconds up to %g", ends.LongestLife.Seconds())
}

func badSize() *requestError {
	return badRequestf("size is for /v1/acquire, and is a number from 0 to %g", limiter.MaxAmount)
}

func (h *handler) done(w http.ResponseWriter, r *http.Request) {
	permit, end, fault := parseEnd(r.URL.RawQuery, "permit", "cost", "drop")
	h.answerEnd(w, fault == nil && h.keeper.End(permit, end), fault)
}

func (h *handler) firstToken(w http.ResponseWriter, r *http.Request) {
	permit, _, fault := parseEnd(r.URL.RawQuery, "permit")
	h.answerEnd(w, fault == nil && h.keeper.FirstToken(permit), fault)
}

// answerEnd says 200 for a permit that is not known too, so that an end can always be sent again.
func (h *handler) answerEnd(w http.ResponseWriter, known bool, fault *requestError) {
	w.Header()["Content-Type"] = h.contentType
	switch {
	case fault != nil:
		fault.write(w)
	case known:
		_, _ = io.WriteString(w, `{"known":true}`+"\n")
	default:
		_, _ = io.WriteString(w, `{"known":false}`+"\n")
	}
}

// parseEnd reads a query that may have these parameters.
func parseEnd(raw string, names ...string) (permit string, end permits.End, fault *requestError) {
	var given uint // a bit for each name
	for pair := range strings.SplitSeq(raw, "&") {
		if pair == "" {
			continue
		}
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		i := slices.Index(names, name)
		switch {
		case err != nil:
			return "", end, badRequestf("malformed query: %v", err)
		case i < 0:
			return "", end, badRequestf("%v", wayin.UnknownParameter(name, names...))
		case given&(1<<i) != 0:
			return "", end, badRequestf("%s is given twice", name)
		case name == "permit":
			permit = value
		case name == "drop":
			end.Untimed, err = strconv.ParseBool(value)
			if err != nil {
				return "", end, badRequestf("drop must be true or false")
			}
		case name == "cost":
			cost, err := strconv.ParseFloat(value, 64)
			if err != nil || !limiter.ValidAmount(cost) {
				return "", end, badRequestf("cost must be a number from 0 to %g", limiter.MaxAmount)
			}
			end.Cost = &cost
		}
		given |= 1 << i
	}
	if permit == "" {
		return "", end, badRequestf("give permit=P in the query, with the permit that /v1/acquire returned")
	}
	return permit, end, nil
}
