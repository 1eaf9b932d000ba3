package httplimit

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/limiter"
)

const (
	// ReasonHeader says why a request was refused: a limiter.Reason, such as rate or overload.
	ReasonHeader = "Flyball-Reason"

	// The IETF fields, spelt as net/http keys them.
	quotaField = "Ratelimit-Policy"
	usageField = "Ratelimit"

	// closedRetry is sent when only an operator can lift a refusal, so that clients do not spin.
	closedRetry = time.Minute
	// largestField is the largest integer that a structured field can hold.
	largestField = 999_999_999_999_999
)

// SetHeaders adds the RateLimit-Policy and RateLimit headers for l's verdict on a request with
// this key and, if it is a refusal, Retry-After and ReasonHeader.
func SetHeaders(h http.Header, l *agent.Limiter, key string, v agent.Verdict) {
	if params := l.Params(); advertised(params, key) {
		h.Add(quotaField, quotaItem(l, params, key))
		h.Add(usageField, string(appendUsage(nil, l, v)))
	}
	if !v.Refused() {
		return
	}
	h.Set(ReasonHeader, v.Reason.String())
	if v.Reason != limiter.BadCost {
		h.Set("Retry-After", strconv.FormatInt(retrySeconds(v.Wait), 10))
	}
}

// advertised reports whether there is a rate to tell this key about. In shadow mode there is not,
// since clients that heed the headers would slow down.
func advertised(params *limiter.Params, key string) bool {
	return !params.Shadow && !ruleFor(params, key).Unlimited
}

func ruleFor(params *limiter.Params, key string) *limiter.Rule {
	if len(params.Exceptions) > 0 {
		if rule, ok := params.Exceptions[key]; ok {
			return new(rule)
		}
	}
	return &params.Rule
}

// quotaItem states the rate in force over the period that the policy was written with.
func quotaItem(l *agent.Limiter, params *limiter.Params, key string) string {
	rule := ruleFor(params, key)
	period := rule.Window
	if p := l.Policy(); period == 0 && p != nil {
		period = p.Rate.Period
	}
	window := float64(max(1, ceilSeconds(period)))
	if rule.Rate > 0 && rule.Rate*window < 1 {
		window = min(math.Ceil(1/rule.Rate-1e-6), largestField) // q=0 would say that nothing is admitted
	}
	return `"` + l.Name() + `";q=` + strconv.FormatInt(fieldInt(rule.Rate*window+1e-6), 10) +
		";w=" + strconv.FormatInt(int64(window), 10)
}

// appendUsage needs no escaping, because a policy's name has no quotes or backslashes.
func appendUsage(b []byte, l *agent.Limiter, v agent.Verdict) []byte {
	reset := v.Reset
	if v.Reason != limiter.Admitted && v.Reason != limiter.BadCost {
		reset = max(1, v.Wait) // Retry-After must not be earlier than t
	}
	b = append(append(append(b, '"'), l.Name()...), `";r=`...)
	b = append(strconv.AppendInt(b, fieldInt(v.Remaining), 10), ";t="...)
	return strconv.AppendInt(b, ceilSeconds(reset), 10)
}

func retrySeconds(wait time.Duration) int64 { return max(1, ceilSeconds(wait)) }

func ceilSeconds(d time.Duration) int64 {
	if d == limiter.Forever {
		d = closedRetry
	}
	return int64((d + time.Second - 1) / time.Second)
}

func fieldInt(x float64) int64 { return int64(min(x, largestField)) }
