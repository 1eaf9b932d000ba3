package httplimit

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/flyball/flyball/agent/internal/llm"
)

// A request's bound on its answer is in its body, often at the end. These limit the reading that is
// done to find it before the request is admitted.
const (
	// mostAhead holds a prompt of some 60,000 tokens.
	mostAhead = 256 << 10
	// aheadWait is about a round trip on a long link. A model can do nothing with part of a request,
	// so the wait costs only a client that expects an answer before it has sent everything.
	aheadWait = 100 * time.Millisecond
	// aheadPiece is one TLS record.
	aheadPiece = 16 << 10
)

// prompt is a request's body, whose tokens are estimated as it is read.
type prompt struct {
	io.ReadCloser
	ended func() // called when the handler has read all of it

	ahead []byte // read before the request was admitted, and not yet by the handler
	err   error  // that followed it
	late  *read  // was begun then too, and has yet to be added to ahead
	idle  sync.WaitGroup

	mu    sync.Mutex
	count *llm.Prompt
}

// read is one call of Read, made on a goroutine of its own so that it need not be waited for.
type read struct {
	done  chan struct{}
	piece []byte
	err   error
}

// readAhead reads what arrives promptly. A client that waits to be asked for its body is not asked.
func (p *prompt) readAhead(r *http.Request) {
	if r.Header.Get("Expect") != "" {
		return
	}
	timeout := time.After(aheadWait)
	for room := make([]byte, aheadPiece); p.err == nil && len(p.ahead) < mostAhead; p.collect() {
		next := &read{done: make(chan struct{})}
		p.late = next
		p.idle.Go(func() {
			n, err := p.read(room)
			next.piece, next.err = room[:n], err
			close(next.done)
		})
		select {
		case <-next.done:
		case <-timeout:
			return
		}
	}
}

func (p *prompt) collect() {
	<-p.late.done
	p.ahead, p.err, p.late = append(p.ahead, p.late.piece...), p.late.err, nil
}

func (p *prompt) read(b []byte) (int, error) {
	n, err := p.ReadCloser.Read(b)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count.Add(b[:n])
	return n, err
}

func (p *prompt) Read(b []byte) (n int, err error) {
	if len(p.ahead) == 0 && p.late != nil {
		p.collect()
	}
	if len(p.ahead) > 0 {
		n = copy(b, p.ahead)
		p.ahead = p.ahead[n:]
	} else if p.err == nil {
		n, p.err = p.read(b)
	}
	if len(p.ahead) > 0 {
		return n, nil
	}
	p.ahead = nil // or a long stream would keep its prompt in memory
	if errors.Is(p.err, io.EOF) {
		p.ended()
	}
	return n, p.err
}

// release waits for any read that is still ahead, since none may outlast the handler.
// Only HTTP/2 can be made to end one; HTTP/1 would itself wait for the rest of the body.
func (p *prompt) release(r *http.Request) {
	if r.ProtoMajor > 1 {
		_ = p.Close()
	}
	p.idle.Wait()
}

// estimate is what a request looks like costing.
type estimate struct {
	call llm.Call
	// prompt is the tokens of the prompt alone. stated adds any bound that the request sets on its
	// answer, and expected adds that or else a guess.
	prompt, stated, expected float64
}

func (p *prompt) estimate() estimate {
	p.mu.Lock()
	defer p.mu.Unlock()
	tokens := p.count.Tokens()
	answer, isStated := p.count.Answer()
	e := estimate{call: p.count.Call(), prompt: tokens, stated: tokens, expected: tokens + answer}
	if isStated {
		e.stated = e.expected
	}
	return e
}
