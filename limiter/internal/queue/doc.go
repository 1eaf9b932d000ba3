// Package queue holds the requests that wait for the rate or for a slot in flight. It decides who
// may wait and whose turn it is; whether a request is then admitted is for the limiter to say.
//
// Requests wait in lanes, best rank first and then oldest first. One lane is for slots. A key that has
// run out of rate waits in a lane of its own, so that it holds up nobody else. Only the head of a lane
// tries again, when it is woken or its sleep ends. The queue starts no goroutine: each waiter's caller sleeps.
package queue
