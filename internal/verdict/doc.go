// Package verdict is the answer to a request, and the counts of such answers. It is a package of its
// own so that every part of the limiter, and the Redis store, can give one. Users know its names
// through package agent.
package verdict
