package sim

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Model makes each instance a batching model server, which streams its answers.
//
// It works in steps. Each gives every stream in the batch one token, and reads as much of the oldest
// prompts as fits in a Chunk. A request's first token comes with the end of its prompt. It joins the
// batch in its turn, when there is a place and room in the cache for its prompt. If the streams outgrow
// the cache, the newest goes back to the head of the queue and must be read again.
type Model struct {
	// Step is the length of a step with nothing in it. To that a step adds its new tokens at Prefill
	// a second, and the cached tokens of its streams at Read a second.
	Step    time.Duration `json:"step" strict:"required,positive"`
	Prefill float64       `json:"prefill" strict:"required,positive"`
	// Read defaults to the whole Cache in one Step.
	Read float64 `json:"read" strict:"positive"`
	// Cache is the size of the KV cache in tokens, and Batch the most requests that run at once.
	Cache int `json:"cache" strict:"required,positive"`
	Batch int `json:"batch" strict:"required,positive"`
	// Chunk is the most prompt tokens in a step. The default is 2048.
	Chunk int `json:"chunk" strict:"positive"`
	// Shared puts all the instances before one server, as proxies of it.
	Shared bool `json:"shared"`

	// Prompt and Output are the sizes of requests whose Arrival has none.
	// They should still describe the whole, since capacity is worked out from them.
	Prompt Tokens `json:"prompt"`
	Output Tokens `json:"output"`
}

// Tokens is a log-normal distribution of lengths. Spread is as in Work.
type Tokens struct {
	Mean   float64 `json:"mean" strict:"required,positive"`
	Spread float64 `json:"spread"`
}

// mix counts a token as a microsecond.
func (t Tokens) mix() mix {
	return newMix([]Work{{Mean: time.Duration(t.Mean * 1e3), Spread: t.Spread}})
}

func (m *mix) tokens(luck uint32) int { return max(1, int(m.draw(luck).Microseconds())) }

func (m *Model) chunk() int { return cmp.Or(m.Chunk, 2048) }

func (m *Model) read() float64 { return cmp.Or(m.Read, float64(m.Cache)/m.Step.Seconds()) }

// FirstToken is how long an idle server takes over a prompt.
func (m *Model) FirstToken(prompt float64) time.Duration {
	return time.Duration(math.Ceil(prompt/float64(m.chunk()))*float64(m.Step) + prompt/m.Prefill*1e9)
}

// capacity is about how many requests a second one server finishes when it is full.
func (m *Model) capacity() float64 {
	prompt, output := m.Prompt.Mean, m.Output.Mean
	cached := prompt + output*(1+m.Output.Spread*m.Output.Spread)/2 // by a running stream: long ones stay longer
	batch := max(1, min(float64(m.Batch), float64(m.Cache)/cached))
	reading := prompt / float64(m.chunk())
	steps := max((output+reading)/batch, reading)
	return 1 / (steps*m.Step.Seconds() + (prompt+output)/m.Prefill + output*cached/m.read())
}

// stream is a request's progress in a model server.
type stream struct {
	generated int
	unread    int // of its context
}

// context is the tokens that a request holds in the cache while it is in the batch.
func (r *Request) context() int { return r.arrival.Prompt + r.stream.generated }

// batcher is one instance's model server.
type batcher struct {
	waiting []*Request
	batch   []*Request // oldest first
	cached  int
	backlog int // the prompt tokens of requests that have no first token yet
	endStep func()
}

// drawTokens gives a request any lengths that its Arrival lacks.
func (r *Request) drawTokens() {
	a, s := &r.arrival, r.endpoint.service
	a.Prompt, a.Output = cmp.Or(a.Prompt, s.prompts.tokens(uint32(r.luck))), cmp.Or(a.Output, s.outputs.tokens(uint32(r.luck>>32)))
}

// bodySize is all that a proxy knows of a prompt: bytes, at anything from three to six a token.
func (r *Request) bodySize() float64 {
	return float64(r.arrival.Prompt) * (3 + 3*float64(uint8(r.luck))/256)
}

// generate hands an admitted request to its model server.
func (w *World) generate(r *Request) {
	in, a := r.server, &r.arrival
	b, s := &in.batcher, in.service
	if len(b.waiting) >= maxHeld || a.Prompt+a.Output > s.Model.Cache {
		w.fail(r)
		return
	}
	r.stream = stream{}
	b.waiting, b.backlog = append(b.waiting, r), b.backlog+a.Prompt
	if b.endStep == nil {
		b.endStep = func() { w.endStep(in) }
	}
	if in.busy == 0 {
		w.startStep(in)
	}
}

func (w *World) startStep(in *instance) {
	b, m := &in.batcher, in.service.Model
	for len(b.batch) > 1 && b.cached+len(b.batch) > m.Cache {
		newest := b.batch[len(b.batch)-1]
		b.batch, b.cached = b.batch[:len(b.batch)-1], b.cached-newest.context()
		b.waiting = slices.Insert(b.waiting, 0, newest)
	}
	room, streams, cached := m.chunk(), 0, 0
	for i := 0; i < len(b.batch) || room > 0 && b.takeNext(m); i++ {
		if r := b.batch[i]; r.stream.unread == 0 {
			streams, cached = streams+1, cached+r.context()
		} else {
			n := min(room, r.stream.unread)
			r.stream.unread, room = r.stream.unread-n, room-n
		}
	}
	in.advance(w.now)
	in.busy = float64(min(len(b.batch), 1))
	if len(b.batch) > 0 {
		seconds := m.Step.Seconds() + float64(m.chunk()-room+streams)/m.Prefill + float64(cached)/m.read()
		w.at(w.now+time.Duration(seconds/in.service.speed*1e9), b.endStep)
	}
}

// takeNext moves the first waiting request into the batch, if it fits.
func (b *batcher) takeNext(m *Model) bool {
	n := len(b.batch)
	if len(b.waiting) == 0 || n >= m.Batch || n > 0 && b.cached+n+b.waiting[0].context() >= m.Cache {
		return false
	}
	r := b.waiting[0]
	r.stream.unread = r.context()
	b.waiting, b.batch, b.cached = b.waiting[1:], append(b.batch, r), b.cached+r.context()
	return true
}

func (w *World) endStep(in *instance) {
	b := &in.batcher
	b.batch = slices.DeleteFunc(b.batch, func(r *Request) bool {
		if r.stream.unread > 0 {
			return false
		}
		r.stream.generated++
		b.cached++
		if r.stream.generated == 1 {
			b.backlog -= r.arrival.Prompt
			r.serial++ // the client has stopped waiting, and will not try again
			w.firstContent(r)
		}
		if r.stream.generated < r.arrival.Output {
			return false
		}
		b.cached -= r.context()
		w.end(r)
		return true
	})
	w.startStep(in)
}
