package testserver

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy forwards TCP to a server, and breaks the way that networks do.
type Proxy struct {
	// Addr is the host:port that clients use.
	Addr string

	running sync.WaitGroup

	mu     sync.Mutex
	target string
	state  proxyState
	links  map[*link]bool
	dialed int
	delay  func() time.Duration // nil for none
}

type proxyState int

const (
	forwarding proxyState = iota
	swallowing
	cut
)

type link struct {
	client, server net.Conn
	swallowed      atomic.Bool
}

// StartProxy forwards to target, a host:port, until the test ends.
func StartProxy(t TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{Addr: listener.Addr().String(), target: target, links: map[*link]bool{}}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.accept(client)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.running.Wait()
	})
	return p
}

// Swallow discards all traffic and closes nothing. The connections that it touches stay dead
// after Heal, as they do when a firewall has forgotten them.
func (p *Proxy) Swallow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = swallowing
	for l := range p.links {
		l.swallowed.Store(true)
	}
}

// Cut closes every connection, and each new one.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = cut
	for l := range p.links {
		l.client.Close()
		l.server.Close()
	}
	clear(p.links)
}

// Delay holds back each piece of the server's output for as long as next says, until Heal.
// Calls of next do not overlap.
func (p *Proxy) Delay(next func() time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = next
}

func (p *Proxy) linger() {
	var wait time.Duration
	p.mu.Lock()
	if p.delay != nil {
		wait = p.delay()
	}
	p.mu.Unlock()
	time.Sleep(wait)
}

// Heal forwards new connections again, and without delay.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state, p.delay = forwarding, nil
}

// Retarget sends new connections to another server, and leaves the open ones where they are.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Connections counts those forwarded so far.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dialed
}

func (p *Proxy) accept(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == cut {
		client.Close()
		return
	}
	server, err := net.DialTimeout("tcp", p.target, patience)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server}
	l.swallowed.Store(p.state == swallowing)
	p.links[l] = true
	p.dialed++
	p.running.Go(func() { l.pump(client, server, func() {}) })
	p.running.Go(func() { l.pump(server, client, p.linger) })
}

func (l *link) pump(from, to net.Conn, linger func()) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if l.swallowed.Load() {
			if err != nil {
				return // not even the close gets through
			}
			continue
		}
		linger()
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			from.Close()
			to.Close()
			return
		}
	}
}
