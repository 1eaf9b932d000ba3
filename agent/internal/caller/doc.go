// Package caller is what the HTTP transport and the gRPC client interceptors share: a pacer and
// a waiting line for each host, and the retry loop.
package caller
