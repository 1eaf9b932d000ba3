// Package routes picks a request's policies, cost and priority by its host, path and method. The proxy
// and forward auth share it, so one routes file means the same to both. docs/sidecar.md describes the file.
//
// Load reads and checks a file, and a Table finds the first route that takes a request. The service
// may read a path to the letter, or ignore case, doubled slashes and the like, and we cannot know
// which. So Match gives every route that could be the first, and the request meets the Set of them
// all: no spelling of a path then escapes its limit. A gRPC health check takes no route at all.
package routes
