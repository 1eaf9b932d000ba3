// Package grpclimit limits gRPC calls, on either side.
//
// The server's interceptors read each call's key, tenant and priority from the sources that its policy
// names, and refuse with RESOURCE_EXHAUSTED and a trailer that says when to retry. A unary call holds
// its permit until it returns; a stream is charged once, when it opens.
//
// A Client's interceptors pace calls to what each server lets through, as httplimit.Transport does.
package grpclimit
