package testbrowser

import (
	"fmt"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/tidwall/gjson"

	"github.com/flyball/flyball/internal/testkit"
)

// patience is how long a browser may take to answer on a busy machine.
const patience = time.Minute

type object = map[string]any

// socket makes calls in either protocol.
type socket struct {
	t     *testing.T
	conn  *websocket.Conn
	calls int64
}

func dial(t *testing.T, url string) *socket {
	conn, handshake, err := new(websocket.Dialer).DialContext(t.Context(), url, nil)
	testkit.Must(t, err)
	testkit.Must(t, handshake.Body.Close())
	t.Cleanup(func() { _ = conn.Close() })
	return &socket{t: t, conn: conn}
}

// try gives a call's result, or the browser's refusal. It skips events.
func (s *socket) try(method string, params object) (gjson.Result, error) {
	s.calls++
	testkit.Must(s.t, s.conn.SetReadDeadline(time.Now().Add(patience)))
	testkit.Must(s.t, s.conn.WriteJSON(object{"id": s.calls, "method": method, "params": params}))
	for {
		_, message, err := s.conn.ReadMessage()
		testkit.Must(s.t, err)
		switch answer := gjson.ParseBytes(message); {
		case answer.Get("id").Int() != s.calls:
		case answer.Get("error").Exists() || answer.Get("result.exceptionDetails").Exists():
			return answer, fmt.Errorf("%s: %s", method, message)
		default:
			return answer.Get("result"), nil
		}
	}
}

func (s *socket) call(method string, params object) gjson.Result {
	result, err := s.try(method, params)
	testkit.Must(s.t, err)
	return result
}
