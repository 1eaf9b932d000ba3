package spoe

import (
	"bufio"
	"bytes"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/auth"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

// recorder is a connection that keeps what is written to it.
type recorder struct {
	net.Conn
	written testkit.Log
}

func (r *recorder) Write(b []byte) (int, error)    { return r.written.Write(b) }
func (*recorder) Close() error                     { return nil }
func (*recorder) SetReadDeadline(time.Time) error  { return nil }
func (*recorder) SetWriteDeadline(time.Time) error { return nil }

func newGateways(t testing.TB) *auth.Handler {
	log := slog.New(slog.DiscardHandler)
	policies, err := policy.Parse("test", []byte("policies: [{name: site, rate: 5/s, key: ip, scope: instance}]"))
	testkit.Must(t, err)
	a, err := agent.New(t.Context(), agent.Config{Policies: policies, Registerer: prometheus.NewRegistry(), Logger: log, NoCPU: true})
	testkit.Must(t, err)
	t.Cleanup(func() { a.Close() })
	return auth.New(a, permits.NewKeeper(log), log)
}

// converse plays what a peer sends, and returns the types of the frames that answer it. Those must be whole.
func converse(t *testing.T, gateways *auth.Handler, sent []byte) (kinds []byte) {
	var out recorder
	c := &connection{Conn: &out, in: bufio.NewReader(bytes.NewReader(sent)), gateways: gateways}
	_ = c.serve(t.Context()) // the input always ends

	answers := &connection{in: bufio.NewReader(bytes.NewBufferString(out.written.String()))}
	for {
		if _, err := answers.in.Peek(1); err != nil {
			return kinds
		}
		kind, _, d, err := answers.receive()
		if err != nil || d.failed {
			t.Fatalf("after %v came a broken frame: %v", kinds, err)
		}
		kinds = append(kinds, kind)
	}
}

func hello() []byte {
	return newFrame(haproxyHello, 0, 0).withNumber("max-frame-size", 16380).finish()
}

func question() []byte {
	const arguments = 4
	return append(newFrame(notify, 300, 1).text("request"), arguments).withText("query", "policy=site&ends").
		withText("method", "GET").withText("uri", "/").withText("peer", "192.0.2.1").finish()
}

func TestOnlyWholeQuestionsAreAnswered(t *testing.T) {
	gateways, unknown := newGateways(t), newFrame(50, 0, 0).finish()
	for name, c := range map[string]struct{ sent, want []byte }{
		"two questions":      {slices.Concat(hello(), question(), unknown, question()), []byte{agentHello, ack, ack, agentDisconnect}},
		"no hello":           {question(), nil},
		"HTTP":               {[]byte("GET / HTTP/1.1\r\n\r\n"), nil},
		"a frame cut short":  {slices.Concat(hello(), question()[:20]), []byte{agentHello, agentDisconnect}},
		"a message cut, too": {slices.Concat(hello(), frame(question()[:30]).finish(), question()), []byte{agentHello, agentDisconnect}},
	} {
		if got := converse(t, gateways, c.sent); !bytes.Equal(got, c.want) {
			t.Errorf("%s: got frames of types %v, want %v", name, got, c.want)
		}
	}
}

func FuzzConnection(f *testing.F) {
	gateways := newGateways(f)
	f.Add(slices.Concat(hello(), question(), newFrame(haproxyDisconnect, 0, 0).finish()))
	f.Fuzz(func(t *testing.T, sent []byte) {
		kinds := converse(t, gateways, sent)
		if n := len(kinds); n > 0 && (kinds[0] != agentHello || kinds[n-1] != agentDisconnect || bytes.Count(kinds, []byte{ack}) != n-2) {
			t.Errorf("got frames of types %v", kinds)
		}
	})
}
