package httplimit

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/flyball/flyball/agent/internal/caller"
)

const (
	// statusOverloaded is Anthropic's refusal when the whole service is busy.
	statusOverloaded = 529
	// githubPause is what GitHub asks for after a secondary limit that names no wait.
	githubPause = time.Minute
	// peekBytes of a refusal's body are enough to hold any vendor's error.
	peekBytes = 8 << 10
)

// judge says whether a response is a refusal, what it tells of the limit, and whether the request may be sent again.
func judge(req *http.Request, resp *http.Response, now time.Time) (o caller.Outcome) {
	fields := limitFields{resp.Header, now}
	o.Quota = fields.quota()
	status := resp.StatusCode
	if status != http.StatusTooManyRequests && status != http.StatusForbidden &&
		status != http.StatusServiceUnavailable && status != statusOverloaded {
		return o
	}
	o.RetryAfter = fields.retryAfter()
	exhausted := o.Quota.Reset > 0 && o.Quota.Remaining < 1
	if status == http.StatusForbidden && o.RetryAfter == 0 && !exhausted && resp.Header.Get("X-Github-Request-Id") == "" {
		return o
	}
	body := peek(resp)
	switch {
	case strings.Contains(body, "insufficient_quota") || strings.Contains(body, "spend limit") || strings.Contains(body, "spend_limit"):
		// The account is out of money. Pacing would only hide that behind an error of our own.
		return caller.Outcome{Failed: true}
	case o.RetryAfter > 0 || exhausted:
	case strings.Contains(body, "secondary rate limit"):
		o.RetryAfter = githubPause
	case status == http.StatusForbidden:
		return o
	}
	o.Refused = true
	replayable := req.Body == nil || req.Body == http.NoBody || req.GetBody != nil
	// A 429 or 529 is given in place of the work. The others can come from a server that did some
	// of it; so can a 403 whose request happened to use up the quota.
	unprocessed := status == http.StatusTooManyRequests || status == statusOverloaded ||
		status == http.StatusForbidden && strings.Contains(body, "rate limit")
	o.Retry = replayable && (unprocessed || idempotent(req)) && resp.Header.Get("X-Should-Retry") != "false"
	return o
}

func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return req.Header.Get("Idempotency-Key") != "" || req.Header.Get("X-Idempotency-Key") != ""
}

// peek returns the start of the body in lower case, and leaves all of it to be read again.
// A short body is read to its end, which frees the connection while a retry waits.
func peek(resp *http.Response) string {
	var start bytes.Buffer
	rest := io.Reader(resp.Body)
	if _, err := io.CopyN(&start, resp.Body, peekBytes); err != nil {
		rest = endReader{err}
	}
	text := strings.ToLower(start.String())
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&start, rest), resp.Body}
	return text
}

// endReader repeats the error that ended a body, which is io.EOF unless it was cut short.
type endReader struct{ err error }

func (r endReader) Read([]byte) (int, error) { return 0, r.err }
