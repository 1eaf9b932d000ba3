package httplimit

import (
	"net/http"
	"slices"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
)

// A paused request keeps its place under a concurrency cap, so a few clients that trickle could
// hold every place. These say how slow a client may be there.
const (
	// firstPatience outlasts several TCP retransmissions.
	firstPatience = 10 * time.Second
	// patiencePerByte keeps any client that moves 1 KiB a second, which the worst mobile links do.
	patiencePerByte = time.Second / 1024
	// mostPatience stops a quick start from paying for hours of trickle. It is no shorter because
	// a full socket wakes its writer only after much of its buffer has drained.
	mostPatience = 25 * time.Second
	// largestPiece is the most that is written at once: such a client takes it within mostPatience.
	largestPiece = 16 << 10
	checkEvery   = time.Second
)

// direction is which way a request waits for its client.
type direction int

const (
	reading direction = iota
	writing
	directions
)

// client keeps the client's time apart from the service's. The permit is paused for as long as
// any read or write is in progress, so the handler's work between them is timed.
// The response's mu guards the fields that change.
type client struct {
	response *response
	waits    [directions]int // the calls in progress
	capped   bool            // some policy has a concurrency cap

	// The rest is used only if capped.
	timer    *time.Timer // nil once the request has ended
	patience time.Duration
	cutOff   bool
}

// watchClient is called by the writer before anything that may wait for the client.
func (w *response) watchClient() *client {
	if w.client != nil {
		return w.client
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.client = &client{response: w, patience: firstPatience, capped: slices.ContainsFunc(w.handler.Limiters, hasCap)}
	if w.client.capped {
		w.client.timer = time.AfterFunc(checkEvery, w.client.check)
	}
	return w.client
}

func (c *client) waiting() bool { return c.waits != [directions]int{} }

func (c *client) beginWait(d direction) {
	c.response.mu.Lock()
	defer c.response.mu.Unlock()
	if !c.waiting() {
		c.response.permit.Pause()
	}
	c.waits[d]++
}

// endWait takes the number of bytes that the wait moved, and reports whether the client is cut off.
func (c *client) endWait(d direction, moved int) (cutOff bool) {
	c.response.mu.Lock()
	defer c.response.mu.Unlock()
	c.waits[d]--
	if !c.waiting() {
		c.response.permit.Resume()
	}
	c.patience = min(c.patience+time.Duration(moved)*patiencePerByte, mostPatience)
	return c.cutOff
}

// check spends patience on a client that is being waited for, and acts when none is left.
func (c *client) check() {
	w := c.response
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.timer == nil || w.stream {
		return
	}
	c.timer.Reset(checkEvery)
	if !c.waiting() {
		return
	}
	c.patience = max(0, c.patience-checkEvery)
	switch {
	case c.cutOff:
		// The deadlines did not end the wait: a writer in between may hide them. The call will
		// fail when it does end, so the place can go to a request that will use it.
		w.permit.Drop()
	case c.patience == 0 && slices.ContainsFunc(w.handler.Limiters, isCrowded):
		c.cut()
	}
}

// cut makes the calls in progress fail. A handler that was only reading can still answer.
func (c *client) cut() {
	c.cutOff = true
	connection, past := http.NewResponseController(c.response.ResponseWriter), time.Unix(1, 0)
	_ = connection.SetReadDeadline(past) // an HTTP/1 write may be waiting for the rest of the body
	if c.waits[writing] > 0 {
		_ = connection.SetWriteDeadline(past)
	}
}

// stopWatching needs mu.
func (c *client) stopWatching() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

func hasCap(l *agent.Limiter) bool {
	params := handle.Params(l)
	return params.Concurrency > 0 && !params.Shadow
}

// isCrowded reports whether over half of a cap's places are taken, which is where the cap can begin
// to refuse lower priorities. Below that a slow client is in nobody's way.
func isCrowded(l *agent.Limiter) bool {
	return hasCap(l) && 2*l.Stats().InFlight > handle.Params(l).Concurrency
}
