// Package guard has the words of the adaptive cap on requests in flight.
package guard

// Neighbours is a set of Guards whose requests may share workers.
type Neighbours struct{}
