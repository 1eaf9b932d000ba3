package redisstore

import (
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testkit"
)

// weather is how a route treats replies.
type weather struct {
	delay, jitter time.Duration
	stalledUntil  time.Time
	lost          bool // the connection is closed in place of each reply
}

// route forwards calls to a server at once, and its replies as the weather allows.
type route struct {
	url string

	mu      sync.Mutex
	weather weather
	random  *rand.Rand
}

func newRoute(t *testing.T, target string, seed uint64) *route {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &route{url: "redis://" + listener.Addr().String(), random: rand.New(rand.NewPCG(seed, 2))}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.forward(client, target)
		}
	}()
	return r
}

func (r *route) set(w weather) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.weather = w
}

func (r *route) forward(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		r.mu.Lock()
		w := r.weather
		wait := w.delay + time.Duration(r.random.Float64()*float64(w.jitter))
		r.mu.Unlock()
		if err != nil || w.lost {
			return
		}
		time.Sleep(max(wait, time.Until(w.stalledUntil)))
		_, _ = client.Write(buffer[:n])
	}
}
