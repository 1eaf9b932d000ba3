// Package extproc is a service for Envoy's ext_proc filter, which gives it the guard. docs/gateways.md has
// the configurations.
//
// Envoy opens a stream for each request. Its first message has the request's headers, and is answered
// with the verdict. The permit ends at the message with the response's headers, or with no latency if the
// stream closes first, as when the client goes away. Envoy closes a stream as soon as it has no more to send,
// so the filter must be set to send the response's headers.
package extproc
