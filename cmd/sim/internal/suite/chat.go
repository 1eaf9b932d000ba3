package suite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/trace"
)

const (
	// chatLength is how many requests a model server is sent in one run.
	chatLength = 50_000
	// leastChat requests are enough to have a 99th percentile.
	leastChat = 100
)

// Chat is recorded or made-up requests to a model, which can be played at any mean rate.
type Chat struct {
	Name           string
	requests       []sim.Arrival
	prompt, output sim.Tokens
}

// ReadChat takes the first requests of a trace that was read with its tokens.
func ReadChat(name string, t *trace.Trace) (Chat, error) {
	c := Chat{Name: name, prompt: t.Summary.Prompt, output: t.Summary.Output}
	source, err := t.Replay(0)(1)
	if err != nil {
		return c, err
	}
	for len(c.requests) < chatLength {
		a, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return c, err
		}
		c.requests = append(c.requests, a)
	}
	if n := len(c.requests); n < leastChat || c.requests[n-1].At == 0 {
		return c, fmt.Errorf("%s needs at least %d requests, at different times", name, leastChat)
	}
	return c, nil
}

// MadeUpChat has random arrivals, and prompts that vary a hundredfold.
func MadeUpChat() Chat {
	c := Chat{Name: "made-up", prompt: sim.Tokens{Mean: 2000, Spread: 1.2}, output: sim.Tokens{Mean: 250, Spread: 0.8}}
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(t sim.Tokens) int {
		variance := math.Log1p(t.Spread * t.Spread)
		return 1 + int(t.Mean*math.Exp(math.Sqrt(variance)*random.NormFloat64()-variance/2))
	}
	var at time.Duration
	for range chatLength {
		at += times(sec, random.ExpFloat64())
		c.requests = append(c.requests, sim.Arrival{At: at, Prompt: draw(c.prompt), Output: draw(c.output)})
	}
	return c
}

// play stretches time to give a mean rate. It starts where the seed says, and goes round as often as it must.
func (c *Chat) play(rate float64) func(seed uint64) (sim.Source, error) {
	return func(seed uint64) (sim.Source, error) {
		n := len(c.requests)
		first, span := rand.New(rand.NewPCG(seed, 2)).IntN(n), c.requests[n-1].At
		return &playback{requests: c.requests, first: first, stretch: float64(n) / rate / span.Seconds()}, nil
	}
}

type playback struct {
	requests    []sim.Arrival
	first, sent int
	stretch     float64
}

func (p *playback) Next() (sim.Arrival, error) {
	if p.sent == chatLength {
		return sim.Arrival{}, io.EOF
	}
	i, n := p.first+p.sent, len(p.requests)
	p.sent++
	a := p.requests[i%n]
	a.At = times(a.At+time.Duration(i/n)*p.requests[n-1].At-p.requests[p.first].At, p.stretch)
	return a, nil
}

func (c *Chat) promptP99() float64 {
	prompts := make([]int, len(c.requests))
	for i, a := range c.requests {
		prompts[i] = a.Prompt
	}
	slices.Sort(prompts)
	return float64(prompts[len(prompts)*99/100])
}

// Server is a model server, and how much patience its users have.
type Server struct {
	sim.Model
	// Room is the target over the p99 of the time to first token when the server is idle.
	Room float64 `json:"room"`
}

// Servers draws model servers, from about one small GPU to about eight large ones.
func Servers(count int, seed uint64) []Server {
	random := rand.New(rand.NewPCG(seed, 3))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	servers := make([]Server, count)
	for i := range servers {
		m := sim.Model{
			Step: times(ms, math.Round(between(6, 30))), Prefill: 1000 * math.Round(between(4, 64)), Cache: 10_000 * int(between(14, 200)),
			Batch: 16 << random.IntN(6), Chunk: 2048 << (2 * random.IntN(2)),
		}
		m.Read = between(0.5, 2) * float64(m.Cache) / m.Step.Seconds()
		servers[i] = Server{m, between(2, 4)}
	}
	return servers
}

// scenario sends the chat to a server that has just started, at a multiple of what it can finish.
func (c *Chat) scenario(ctx context.Context, server Server, load float64) (s *sim.Scenario, capacity float64, err error) {
	m := server.Model
	m.Prompt, m.Output = c.prompt, c.output
	s = &sim.Scenario{Name: c.Name, Service: sim.Service{Model: &m}}
	// The formula is only near, so capacity is what the server finishes when it never runs out of work.
	s.Arrivals = c.play(2 * s.Capacity())
	flooded, err := sim.Run(ctx, s, sim.Unlimited{}, sim.Options{Seed: 1})
	if err != nil {
		return nil, 0, err
	}
	capacity = float64(flooded.Good) / flooded.Seconds
	s.Arrivals = c.play(load * capacity)
	s.Policy = firstToken(times(m.FirstToken(c.promptP99()), server.Room))
	return s, capacity, nil
}

// firstToken keeps within the longest target that a policy may have.
func firstToken(target time.Duration) policy.Policy {
	return policy.Policy{Name: "model", Adapt: &policy.Adapt{FirstToken: policy.Duration(min(target.Round(ms), 2*time.Minute))}}
}
