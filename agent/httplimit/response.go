package httplimit

import (
	"bufio"
	"net"
	"net/http"
	"sync"

	"github.com/flyball/flyball/agent"
)

// Settle charges the request that w answers its true cost: see agent.Permit.Settle. Call it before
// the handler returns. It reports false if it is too late, or if w did not come from a Handler or was
// since wrapped by something with no Unwrap method.
func Settle(w http.ResponseWriter, cost float64) bool {
	admitted := findResponse(w)
	if admitted == nil {
		return false
	}
	admitted.mu.Lock()
	defer admitted.mu.Unlock()
	admitted.settled = true
	admitted.permit.Settle(cost)
	return admitted.permit != nil
}

// Stream says that the response will stay open for long, as a long poll or a large download does:
// see agent.Permit.Stream. Hijacked connections and server-sent events need no call.
// It reports false for a w that Settle cannot use.
func Stream(w http.ResponseWriter) bool {
	admitted := findResponse(w)
	if admitted != nil {
		admitted.becomeStream()
		Stream(admitted.ResponseWriter)
	}
	return admitted != nil
}

func findResponse(w http.ResponseWriter) *response {
	for {
		switch outer := w.(type) {
		case *response:
			return outer
		case interface{ Unwrap() http.ResponseWriter }:
			w = outer.Unwrap()
		default:
			return nil
		}
	}
}

// response is the writer of an admitted request. It knows a stream by what the handler does,
// never by what the client asks for, so no request header can escape the guard.
type response struct {
	http.ResponseWriter
	handler *handler
	fields  [2]string // backs the two RateLimit headers
	answer  *answer   // nil unless a policy readsAnswers

	// mu guards this group, since a body may be read on any goroutine, even after the handler returns.
	mu     sync.Mutex
	permit *agent.Permit // nil once the request has ended, and then its methods do nothing
	// client is nil while nothing could have waited for the client. Only the writer sets it,
	// so the writer may look without mu.
	client  *client
	stream  bool
	settled bool // by the service, whose word is the last

	// These are the writer's. They share a word with the two above, since every request allocates a response.
	inspected bool // the content type has been looked at
	written   int32
}

// end ends the permit. The request is timed if it ran to completion and its client was not cut off.
func (w *response) end(completed bool) {
	if w.answer != nil {
		completed = completed && !w.answer.brokeOff()
		w.answer.end()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	timed := completed
	if w.client != nil {
		w.client.stopWatching()
		timed = completed && !w.client.cutOff
	}
	if timed {
		w.permit.Done()
	} else {
		w.permit.Drop()
	}
	// The response itself is never used again, since a stray goroutine of the handler's may still have it.
	w.handler.permits.Put(w.permit)
	w.permit = nil
}

func (w *response) becomeStream() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stream = true
	w.permit.Stream()
}

// Unwrap is for http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.becomeStream()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.permit.Pause() // or under first_token it would wait for good, for a token that cannot be seen
	}
	return conn, buffered, err
}

// CloseNotify is deprecated in net/http, but some frameworks panic on a writer without it.
func (w *response) CloseNotify() <-chan bool {
	if inner, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return inner.CloseNotify()
	}
	return nil
}
