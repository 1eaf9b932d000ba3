package httplimit

import (
	"bufio"
	"net"
	"net/http"
	"sync"

	"github.com/flyball/flyball/agent"
)

// Settle charges the request that w answers its true cost: see agent.Permit.Settle. Call it before
// the handler returns. It reports false if w did not come from a Handler, or was since wrapped
// by something with no Unwrap method.
func Settle(w http.ResponseWriter, cost float64) bool {
	admitted := findResponse(w)
	if admitted != nil {
		admitted.mu.Lock()
		defer admitted.mu.Unlock()
		admitted.settled = true
		admitted.permit.Settle(cost)
	}
	return admitted != nil
}

// Stream says that the response will stay open for long, as a long poll or a large download does:
// see agent.Permit.Stream. Hijacked connections and server-sent events need no call.
// It reports false as Settle does.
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
	handler   *handler
	fields    [2]string // backs the two RateLimit headers
	written   int
	answer    *answer // nil unless a policy readsAnswers
	inspected bool    // the content type has been looked at

	// mu guards the rest, since a body may be read on any goroutine, even after the handler returns.
	mu      sync.Mutex
	stream  bool
	settled bool // by the service, whose word is the last
	permit  agent.Permit
	// client is nil while nothing could have waited for the client. Only the writer sets it,
	// so the writer may look without mu.
	client *client
}

// end ends the permit. The request is timed if its handler returned and its client was not cut off.
func (w *response) end(returned bool) {
	if w.answer != nil {
		w.answer.end()
	}
	timed := returned
	if w.client != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.client.stopWatching()
		timed = returned && !w.client.cutOff
	}
	if timed {
		w.permit.Done()
	} else {
		w.permit.Drop()
	}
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
