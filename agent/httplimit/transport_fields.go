package httplimit

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/agent/internal/outbound"
)

// limitFields reads what a response's header says about rate limits. Anything malformed counts
// as absent, and every duration is between zero and a day.
type limitFields struct {
	header http.Header
	now    time.Time
}

// get takes a name in canonical form, which saves converting it for every response.
func (f limitFields) get(name string) string {
	if values := f.header[name]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

func (f limitFields) retryAfter() time.Duration {
	if ms, ok := parseCount(f.get("Retry-After-Ms")); ok && ms > 0 {
		return boundedSeconds(ms / 1000)
	}
	return f.timeLeft(f.get("Retry-After"), false)
}

// quota returns the account that holds the caller back most, of all those in the header.
func (f limitFields) quota() (tightest outbound.Quota) {
	if age, _ := parseCount(f.get("Age")); age > 0 {
		return tightest // from a cache, so out of date
	}
	consider := func(q outbound.Quota) {
		if q.Reset > 0 && (tightest.Reset == 0 ||
			cmp.Or(cmp.Compare(q.Remaining, tightest.Remaining), cmp.Compare(q.Refill, tightest.Refill), cmp.Compare(tightest.Reset, q.Reset)) < 0) {
			tightest = q
		}
	}
	f.structuredQuotas(consider)
	consider(f.window("X-Ratelimit-Remaining", "X-Ratelimit-Reset"))
	consider(f.window("X-Rate-Limit-Remaining", "X-Rate-Limit-Reset"))
	consider(f.window("Ratelimit-Remaining", "Ratelimit-Reset"))
	consider(f.bucket("X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests"))
	consider(f.bucket("Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining", "Anthropic-Ratelimit-Requests-Reset"))
	consider(f.tokens("X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens"))
	consider(f.tokens("Anthropic-Ratelimit-Tokens-Remaining", "Anthropic-Ratelimit-Tokens-Reset"))
	consider(f.tokens("Anthropic-Ratelimit-Input-Tokens-Remaining", "Anthropic-Ratelimit-Input-Tokens-Reset"))
	consider(f.tokens("Anthropic-Ratelimit-Output-Tokens-Remaining", "Anthropic-Ratelimit-Output-Tokens-Reset"))
	return tightest
}

// window reads an allowance that comes back all at once.
func (f limitFields) window(remaining, reset string) outbound.Quota {
	left, ok := parseCount(f.get(remaining))
	if !ok {
		return outbound.Quota{}
	}
	return outbound.Quota{Remaining: left, Reset: f.timeLeft(f.get(reset), true)}
}

// bucket reads an allowance that comes back steadily, and is full at the reset.
func (f limitFields) bucket(limit, remaining, reset string) outbound.Quota {
	q := f.window(remaining, reset)
	if size, _ := parseCount(f.get(limit)); size > q.Remaining && q.Reset > 0 {
		q.Refill = (size - q.Remaining) / q.Reset.Seconds()
	}
	return q
}

// tokens reads a bucket of LLM tokens. What a request will cost is unknown, so it matters only
// when empty, and then a twentieth of it is left to refill.
func (f limitFields) tokens(remaining, reset string) outbound.Quota {
	if q := f.window(remaining, reset); q.Remaining < 1 {
		return outbound.Quota{Reset: q.Reset / 20}
	}
	return outbound.Quota{}
}

// structuredQuotas reads the IETF's fields, whose drafts have said the same in three ways:
//
//	RateLimit: limit=200, remaining=12, reset=4
//	RateLimit: "api";r=12;t=4
//	RateLimit: "api";a=12;w=4
//
// The last two go with a policy of the same name:
//
//	RateLimit-Policy: "api";q=200;w=30
func (f limitFields) structuredQuotas(consider func(outbound.Quota)) {
	limits := parseItems(f.header["Ratelimit"])
	if len(limits) == 0 {
		return
	}
	consider(dictionaryQuota(limits))
	policies := parseItems(f.header["Ratelimit-Policy"])
	for name, params := range limits {
		left, ok := parseCount(cmp.Or(params["r"], params["a"]))
		if unit := policies[name]["qu"]; !ok || unit != "" && unit != `"requests"` {
			continue
		}
		reset, _ := parseCount(cmp.Or(params["t"], params["w"]))
		q := outbound.Quota{Remaining: left, Reset: boundedSeconds(reset)}
		size, _ := parseCount(policies[name]["q"])
		if window, _ := parseCount(policies[name]["w"]); window >= 1 {
			q.Reset = min(q.Reset, boundedSeconds(window))
			if reset <= 1 {
				q.Refill = size / window // t=1 may be a few milliseconds, rounded up
			}
		}
		consider(q)
	}
}

// dictionaryQuota reads draft 07's form, in which each item is a name and its value.
func dictionaryQuota(items map[string]map[string]string) outbound.Quota {
	var remaining, reset string
	for item := range items {
		switch name, value, _ := strings.Cut(item, "="); name {
		case "remaining":
			remaining = value
		case "reset":
			reset = value
		}
	}
	left, ok := parseCount(remaining)
	if !ok {
		return outbound.Quota{}
	}
	seconds, _ := parseCount(reset)
	return outbound.Quota{Remaining: left, Reset: boundedSeconds(seconds)}
}

// parseItems reads the first few items of a structured-field list, as parameters by item name.
func parseItems(lines []string) map[string]map[string]string {
	const maxItems, maxBytes = 16, 4096
	if len(lines) == 0 {
		return nil
	}
	text := strings.Join(lines, ",")
	if len(text) > maxBytes {
		return nil
	}
	items := map[string]map[string]string{}
	for _, item := range splitOutsideQuotes(text, ',') {
		parts := splitOutsideQuotes(item, ';')
		params := map[string]string{}
		for _, param := range parts[1:] {
			key, value, _ := strings.Cut(param, "=")
			params[key] = value
		}
		items[parts[0]] = params
		if len(items) == maxItems {
			break
		}
	}
	return items
}

func splitOutsideQuotes(text string, separator byte) (parts []string) {
	start, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quoted:
			i++
		case c == '"':
			quoted = !quoted
		case c == separator && !quoted:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(parts, strings.TrimSpace(text[start:]))
}

// timeLeft reads seconds, a duration such as 6m0s, or a date. With mayBeEpoch, a number too
// large to be a wait is a Unix time in seconds or milliseconds.
func (f limitFields) timeLeft(text string, mayBeEpoch bool) time.Duration {
	const epochSeconds, epochMillis = 1e9, 1e12 // both fell in 2001
	if text == "" {
		return 0
	}
	if n, ok := parseCount(text); ok {
		if !mayBeEpoch || n < epochSeconds {
			return boundedSeconds(n)
		}
		if n < epochMillis {
			n *= 1000
		}
		return f.until(time.UnixMilli(int64(n)))
	}
	if d, err := time.ParseDuration(text); err == nil {
		return boundedSeconds(d.Seconds())
	}
	if at, err := http.ParseTime(text); err == nil {
		return f.until(at)
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return f.until(at)
	}
	return 0
}

// until is the time left before a moment on the server's clock. Date has only whole seconds,
// so it stands in for our clock only when the two disagree.
func (f limitFields) until(at time.Time) time.Duration {
	now := f.now
	if date, err := http.ParseTime(f.get("Date")); err == nil && (now.Before(date) || now.Sub(date) > 2*time.Second) {
		now = date
	}
	return boundedSeconds(at.Sub(now).Seconds())
}

// parseCount reads a number that is not negative. One too large for any use comes back as 1e15.
func parseCount(text string) (float64, bool) {
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, false
	}
	return min(n, 1e15), true
}

func boundedSeconds(s float64) time.Duration {
	const day = 24 * 3600
	return time.Duration(math.Round(min(max(s, 0), day) * float64(time.Second)))
}
