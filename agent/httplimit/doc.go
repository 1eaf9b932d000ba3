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
package httplimit
