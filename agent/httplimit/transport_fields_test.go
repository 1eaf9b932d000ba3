package httplimit

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/agent/internal/outbound"
)

// fieldsFrom reads header lines at 2030-01-01 00:00:00 UTC, which is Unix time 1893456000.
func fieldsFrom(lines string) limitFields {
	header := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		header.Add(name, value)
	}
	return limitFields{header, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func TestReadRetryAfter(t *testing.T) {
	for lines, want := range map[string]time.Duration{
		"Retry-After: 7":                             7 * time.Second,
		"Retry-After:  1.5 ":                         1500 * time.Millisecond,
		"Retry-After: 9223372037":                    24 * time.Hour,
		"Retry-After: 1e999":                         24 * time.Hour,
		"Retry-After: -5":                            0,
		"Retry-After: NaN":                           0,
		"Retry-After: soon":                          0,
		"Retry-After: Tue, 01 Jan 2030 00:00:30 GMT": 30 * time.Second,
		"Retry-After: Mon, 31 Dec 2029 23:00:00 GMT": 0,
		"Retry-After: 1\nRetry-After-Ms: 250":        250 * time.Millisecond,
		"Retry-After: 1\nRetry-After-Ms: junk":       time.Second,
		"Retry-After: Mon, 31 Dec 2029 23:00:09 GMT\nDate: Mon, 31 Dec 2029 23:00:00 GMT": 9 * time.Second,
	} {
		if got := fieldsFrom(lines).retryAfter(); got != want {
			t.Errorf("%q: got %v, want %v", lines, got, want)
		}
	}
}

func TestReadQuota(t *testing.T) {
	type q = outbound.Quota
	for _, c := range []struct {
		name, lines string
		want        q
	}{
		{"IETF", `RateLimit: "api";r=12;t=4`, q{Remaining: 12, Reset: 4 * time.Second}},
		{"IETF, tightest of several", `RateLimit: "a,;\"";r=9;t=9, "b";r=0;t=5` + "\n" + `RateLimit: "c";r=0;t=7`, q{Reset: 7 * time.Second}},
		{"IETF, refilling", `RateLimit: "a";r=0;t=1` + "\n" + `RateLimit-Policy: "a";q=600;w=60`, q{Reset: time.Second, Refill: 10}},
		{"IETF draft 07", "RateLimit: limit=200, remaining=12, reset=4\nRateLimit-Policy: 200;w=30", q{Remaining: 12, Reset: 4 * time.Second}},
		{"IETF draft 07, with no remaining", "RateLimit: limit=200, reset=4", q{}},
		{"IETF, available and window", `RateLimit: "a";a=12;w=4` + "\n" + `RateLimit-Policy: "a";q=200;w=30`, q{Remaining: 12, Reset: 4 * time.Second}},
		{"IETF, in bytes", `RateLimit: "a";r=0;t=9` + "\n" + `RateLimit-Policy: "a";q=6;qu="content-bytes"`, q{}},
		{"IETF, malformed", `RateLimit: "a";r=-1;t=9`, q{}},
		{"cached", `RateLimit: "a";r=0;t=9` + "\nAge: 5", q{}},
		{"early IETF", "RateLimit-Remaining: 3\nRateLimit-Reset: 20", q{Remaining: 3, Reset: 20 * time.Second}},
		{"GitHub", "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1893456090", q{Reset: 90 * time.Second}},
		{"milliseconds", "x-ratelimit-remaining: 1\nx-ratelimit-reset: 1893456000500", q{Remaining: 1, Reset: 500 * time.Millisecond}},
		{"reset is past", "x-ratelimit-remaining: 0\nx-ratelimit-reset: 1893450000", q{}},
		{
			"OpenAI", "x-ratelimit-limit-requests: 60\nx-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: 1m0s\n" +
				"x-ratelimit-remaining-tokens: 900\nx-ratelimit-reset-tokens: 6m0s", q{Reset: time.Minute, Refill: 1},
		},
		{"Azure", "x-ratelimit-remaining-tokens: -1\nx-ratelimit-reset-tokens: 60", q{}},
		{
			"Anthropic", "anthropic-ratelimit-requests-remaining: 40\nanthropic-ratelimit-requests-reset: 2030-01-01T00:00:10Z\n" +
				"anthropic-ratelimit-input-tokens-remaining: 0\nanthropic-ratelimit-input-tokens-reset: 2030-01-01T00:01:00Z", q{Reset: 3 * time.Second},
		},
	} {
		if got := fieldsFrom(c.lines).quota(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func FuzzLimitFields(f *testing.F) {
	f.Add("5", "0", "6m0s", `"a";r=0;t=1`, `"a";q=5;w=1`)
	f.Add("1e400", "9223372037", "Tue, 01 Jan 2030 00:00:30 GMT", `"\`, `;;,"`)
	f.Add("0x1p-2", "1_0", "9999-01-01T00:00:10Z", `a;r=1e30;t=1e-30`, `a;q=1;w=0`)
	f.Fuzz(func(t *testing.T, limit, remaining, reset, item, policy string) {
		fields := fieldsFrom("")
		fields.header = http.Header{
			"Retry-After": {reset}, "Retry-After-Ms": {limit}, "Date": {policy}, "Ratelimit": {item}, "Ratelimit-Policy": {policy},
			"X-Ratelimit-Limit-Requests": {limit}, "X-Ratelimit-Remaining-Requests": {remaining}, "X-Ratelimit-Reset-Requests": {reset},
			"X-Ratelimit-Remaining-Tokens": {limit}, "X-Ratelimit-Reset-Tokens": {remaining},
		}
		wait, q := fields.retryAfter(), fields.quota()
		sane := q.Remaining >= 0 && q.Refill >= 0 && !math.IsInf(q.Remaining+q.Refill, 0)
		if !sane || min(wait, q.Reset) < 0 || max(wait, q.Reset) > 24*time.Hour {
			t.Errorf("wait %v, quota %+v", wait, q)
		}
	})
}
