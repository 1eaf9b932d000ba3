// Package grpclimit limits gRPC calls, with interceptors for servers and for clients.
package grpclimit
