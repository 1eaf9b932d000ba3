// Package httplimit limits HTTP requests: on the server with Handler, and on the caller's side
// with an http.RoundTripper that keeps within the limits of the servers it calls.
package httplimit
