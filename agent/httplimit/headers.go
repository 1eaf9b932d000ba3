package httplimit

import (
	"cmp"
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/spell"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const (
	// ReasonHeader says why a request was refused: an agent.Reason, such as rate or overload.
	ReasonHeader = "Flyball-Reason"
	// ClientHeader is on a refusal only if the client's address has no allowance left, or is blocked.
	// It holds that IPv4 address or IPv6 /64, so that an edge can refuse the same client and no other.
	ClientHeader = "Flyball-Client"

	// The IETF fields, spelt as net/http keys them.
	quotaField = "Ratelimit-Policy"
	usageField = "Ratelimit"

	// limitHeaders is the most headers that SetHeaders adds.
	limitHeaders = 5
	// closedRetry is sent when only an operator can lift a refusal, so that clients do not spin.
	closedRetry = time.Minute
	// largestField is the largest integer that a structured field can hold.
	largestField = 999_999_999_999_999
)

// SetHeaders adds the RateLimit-Policy and RateLimit headers for l's verdict on a request
// and, if it is a refusal, Retry-After, ReasonHeader and perhaps ClientHeader.
func SetHeaders(h http.Header, l *agent.Limiter, req agent.Request, v agent.Verdict) {
	params := handle.Params(l)
	setHeaders(h, make([]string, limitHeaders), l, req.Key, v, quotaItem(l, params, params.KeyFor(req.Key, req.Client), req.Plan))
}

// setHeaders takes the RateLimit-Policy item, or none, and room for limitHeaders values.
// To save time, the names are not put in canonical form again.
func setHeaders(h http.Header, values []string, l *agent.Limiter, key string, v agent.Verdict, quota string) {
	if quota != "" {
		addLimits(h, (*[2]string)(values), quota, string(appendUsage(make([]byte, 0, 64), l, v)))
	}
	if !v.Refused() {
		return
	}
	values[2], h[ReasonHeader] = v.Reason.String(), values[2:3:3]
	if v.Reason != agent.BadCost {
		values[3], h["Retry-After"] = strconv.FormatInt(retrySeconds(v.Wait), 10), values[3:4:4]
	}
	if addressRefused(l.Policy(), key, v) {
		values[4], h[ClientHeader] = key, values[4:5:5]
	}
}

// addLimits adds the two RateLimit headers, and keeps their values in room.
func addLimits(h http.Header, room *[2]string, quota, usage string) {
	if len(h) > 0 && len(h[quotaField])+len(h[usageField]) > 0 { // an outer Handler's
		h.Add(quotaField, quota)
		h.Add(usageField, usage)
		return
	}
	room[0], room[1] = quota, usage
	h[quotaField], h[usageField] = room[0:1:1], room[1:2:2]
}

// addressRefused reports whether p would refuse an ordinary request from the address in key.
// The service may have put a key of its own there, which is not for showing.
func addressRefused(p *policy.Policy, key string, v agent.Verdict) bool {
	spent := v.Reason == agent.OverRate && v.Remaining < 1 || v.Reason == agent.Blocked
	if !spent || p == nil || p.Key.Kind != policy.FromIP {
		return false
	}
	addr, err := netip.ParseAddr(strings.TrimSuffix(key, "/64"))
	return err == nil && (addr.Is4() && !strings.Contains(key, "/") || spell.IP(addr) == key) // IPv4 has one spelling
}

// quotaItem states the rate for a key on a plan, over the period that it was written with, or a
// second if the policy states no rate. It is empty if no rate applies, and in shadow mode, since
// clients that heed the headers would slow down.
func quotaItem(l *agent.Limiter, params *limiter.Params, key, plan string) string {
	rule, plan := params.RuleFor(key, plan)
	if params.Shadow || rule.Unlimited {
		return ""
	}
	period := rule.Window
	if p := l.Policy(); period == 0 && p != nil {
		period = cmp.Or(p.Plans[plan].Rate, p.StartRate()).Period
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
	if v.Reason != agent.Admitted && v.Reason != agent.BadCost {
		reset = max(1, v.Wait) // Retry-After must not be earlier than t
	}
	b = append(append(append(b, '"'), l.Name()...), `";r=`...)
	b = append(strconv.AppendInt(b, fieldInt(v.Remaining), 10), ";t="...)
	return strconv.AppendInt(b, ceilSeconds(reset), 10)
}

func retrySeconds(wait time.Duration) int64 { return max(1, ceilSeconds(wait)) }

func ceilSeconds(d time.Duration) int64 {
	if d == agent.Forever {
		d = closedRetry
	}
	return int64((d + time.Second - 1) / time.Second)
}

func fieldInt(x float64) int64 {
	if x < largestField {
		return int64(x)
	}
	return largestField
}
