// Package spoe answers HAProxy's stream processing offload engine, which is how a stock HAProxy asks
// about a request. deploy/haproxy has the message that it sends, and uses the variables that are set in reply.
//
// This is version 2.0 of the protocol in HAProxy's doc/SPOE.txt, with pipelining and without fragments.
// Each request is decided in a goroutine of its own, since one may wait in a queue or for Redis.
// SPOE has no event for the end of a request, so that comes in a log line, to package permits.
package spoe
