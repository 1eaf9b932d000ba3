// Package httplimit limits HTTP requests, on either side of a call.
//
// On the server, Handler reads each request's key, tenant and priority from the sources that its
// policy names, acquires a permit, and answers a refusal with 429 and the RateLimit headers. It wraps
// the body and the ResponseWriter, so that time spent waiting for a slow client is not taken for the
// service's latency, and so that a response which turns out to be a stream leaves the guard.
// For a policy with a cost or first_token, the wrapper also reads the answer as it passes.
//
// On the caller's side, Transport is an http.RoundTripper that keeps within the limits of the servers
// it calls. It learns them from their headers and refusals, holds requests back, and retries.
//
// # Slow clients
//
// A request with a body reaches the handler as a copy, as after WithContext. The source of an io.Copy is
// timed, unless it is a file. The first 2 KiB of a response cannot wait, and each later write takes the
// limiter's lock twice, so put a bufio.Writer under thousands of tiny ones. Server-sent events are
// recognised at their first flush.
//
// When a trickle is cut off under a concurrency cap, its read or write fails with os.ErrDeadlineExceeded,
// and it is not timed. If that does not end the call, its place is freed a second later.
//
// # What a Transport learns
//
// It reads Retry-After and Retry-After-Ms, which beat any reset; the IETF's RateLimit headers, in drafts 07
// to 12; Remaining and Reset after X-RateLimit-, X-Rate-Limit- or RateLimit-; and OpenAI's and Anthropic's
// headers for requests and tokens. It ignores malformed values, and counts on a cached response.
//
// A wait that the server names stops every request to that host, for 5 minutes at most. What remains is
// counted down as requests are sent. Refusals set a pace, which climbs back and is dropped after 4 seconds
// to 4 minutes without any. It remembers 4,096 hosts, with up to 10,000 requests waiting for each, in order.
//
// # What a Transport retries
//
//   - 429 and 529, for any method.
//   - 503, for GET, HEAD, OPTIONS, TRACE, PUT, DELETE and requests with an Idempotency-Key.
//   - 403 with Retry-After, nothing remaining or GitHub's secondary limit: for any method if its body says
//     "rate limit", and otherwise as 503.
//
// It does not retry network errors, a refusal for exhausted spend, X-Should-Retry: false, or a body with no
// GetBody. The backoff starts at 100 to 200 ms and doubles. A host has a budget of 100 retries, and earns
// one for every ten requests that pass. grpclimit.Client also retries RESOURCE_EXHAUSTED and UNAVAILABLE
// that come with a valid pushback.
package httplimit
