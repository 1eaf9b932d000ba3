// Package outbound is the caller's side of a rate limit: it learns how fast a server lets
// requests through, and says when the next one may be sent. It does no I/O and reads no clock.
// Services use it through httplimit.Transport and grpclimit.Client.
//
// Three things can hold a request back: a rate known in advance, what the server last said
// was left, and a pace learned from refusals. There is no pace until the server pushes back.
package outbound
