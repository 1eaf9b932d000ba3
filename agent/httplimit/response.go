package httplimit

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/flyball/flyball/agent"
)

// Settle charges the request that w answers its true cost: see agent.Permit.Settle. Call it before
// the handler returns. It reports false if w did not come from a Handler, or was since wrapped
// by something with no Unwrap method.
func Settle(w http.ResponseWriter, cost float64) bool {
	admitted := findResponse(w)
	if admitted != nil {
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
		admitted.permit.Stream()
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
	permit    agent.Permit
	fields    [2]string // backs the two RateLimit headers
	inspected bool      // the content type has been looked at
}

// Unwrap is for http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	if !w.inspected {
		w.inspected = true
		if strings.HasPrefix(strings.ToLower(w.Header().Get("Content-Type")), "text/event-stream") {
			w.permit.Stream()
		}
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.permit.Stream()
	}
	return conn, buffered, err
}

// ReadFrom keeps sendfile in reach.
func (w *response) ReadFrom(src io.Reader) (int64, error) {
	if to, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		return to.ReadFrom(src)
	}
	return io.Copy(w.ResponseWriter, src)
}

func (w *response) WriteString(s string) (int, error) { return io.WriteString(w.ResponseWriter, s) }

// CloseNotify is deprecated in net/http, but some frameworks panic on a writer without it.
func (w *response) CloseNotify() <-chan bool {
	if inner, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return inner.CloseNotify()
	}
	return nil
}
