package redisstore

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

// awaitAnswer returns once Redis has decided for a new key.
func awaitAnswer(t *testing.T, m *member) {
	t.Helper()
	testserver.Eventually(t, "Redis to decide again", func() bool {
		before := m.fallbacks()
		return m.admitted(time.Now().String(), 1) == 1 && m.fallbacks() == before
	})
}

func TestAFrozenRedisHoldsNobodyUp(t *testing.T) {
	server := testserver.StartRedis(t)
	primary, _, sentinel := testserver.StartRedisSentinel(t)
	nodes, cluster := testserver.StartRedisCluster(t)
	for url, servers := range map[string][]*testserver.Redis{server.URL: {server}, sentinel: {primary}, cluster: nodes} {
		s := open(t, Config{URL: url, Timeout: DefaultTimeout})
		m := join(t, s, "p", bucket(1))
		awaitAnswer(t, m)
		for _, server := range servers {
			server.Freeze()
		}
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				start := time.Now()
				// Far above the timeout, for a busy machine, but below the client's own.
				if n := m.admitted(strconv.Itoa(i), 1); n != 1 || time.Since(start) > patience*9/10 {
					t.Errorf("%s: %d admitted after %v", url, n, time.Since(start))
				}
			})
		}
		callers.Wait()
		failures := s.Stats().Failures
		for i := range 100 {
			expect(t, "the fallback", m.admitted(fmt.Sprint("later", i), 2), 1)
		}
		expect(t, "round trips with the breaker open", s.Stats().Failures, failures)
		for _, server := range servers {
			server.Thaw()
		}
		awaitAnswer(t, m)
	}
}

func TestOneNodeOfAClusterFailsAlone(t *testing.T) {
	nodes, url := testserver.StartRedisCluster(t)
	s := open(t, Config{URL: url})
	expect(t, "sharded", join(t, s, "s", bucket(60)).change(func(p *limiter.Params) { p.Shared.Shards = 12 }).admitted("k", 100), 60)
	for _, node := range nodes {
		if len(node.Client.Keys(t.Context(), "flyball:v1:s:*").Val()) == 0 {
			t.Errorf("%s has no shard", node.Addr)
		}
	}
	nodes[2].Stop()
	m := join(t, s, "p", bucket(1))
	for i := range 300 {
		m.admitted(strconv.Itoa(i), 1)
	}
	if n := m.fallbacks(); n < 60 || n > 140 {
		t.Errorf("%d of 300 keys fell back, with one node of three down", n)
	}
	nodes[2].Restart()
	awaitUp(t, s)
}

func TestAClusterSlotMoves(t *testing.T) {
	nodes, url := testserver.StartRedisCluster(t)
	s := open(t, Config{URL: url})
	m, target := join(t, s, "p", bucket(1)), nodes[1].Do("cluster", "myid")
	var callers sync.WaitGroup
	for i := range 30 {
		slot := nodes[0].Do("cluster", "keyslot", keyName(m.ledger.prefix, ledger.HashKey(strconv.Itoa(i)), 0))
		for _, node := range nodes {
			node.Do("cluster", "setslot", slot, "node", target)
		}
	}
	for i := range 30 {
		callers.Go(func() { expect(t, "admitted", m.admitted(strconv.Itoa(i), 3), 1) })
	}
	callers.Wait()
	expect(t, "fallbacks", m.fallbacks(), 0)
}

func TestASentinelFailoverKeepsTheCount(t *testing.T) {
	primary, replica, url := testserver.StartRedisSentinel(t)
	s := open(t, Config{URL: url, Timeout: time.Second})
	m := join(t, s, "p", bucket(10))
	expect(t, "before", m.admitted("k", 6), 6)
	testserver.Eventually(t, "replication", func() bool { return replica.Info("master_repl_offset") == primary.Info("master_repl_offset") })
	primary.Stop()
	start := time.Now()
	expect(t, "meanwhile", m.admitted("other", 20), 10)
	awaitAnswer(t, m)
	t.Logf("Redis decided again after %v", time.Since(start))
	expect(t, "after", join(t, s, "p", bucket(10)).admitted("k", 20), 4)
}

func TestConnectionsLeaveADemotedPrimary(t *testing.T) {
	a, b := testserver.StartRedis(t), testserver.StartRedis(t)
	proxy := testserver.StartProxy(t, a.Addr)
	m := join(t, open(t, Config{URL: "redis://" + proxy.Addr}), "p", bucket(5))
	awaitAnswer(t, m)
	a.Do("replicaof", "127.0.0.1", testserver.Port(b.Addr))
	expect(t, "meanwhile", m.admitted("k", 10), 5)
	expect(t, "fallbacks", m.fallbacks(), 10)
	proxy.Retarget(b.Addr)
	awaitAnswer(t, m)
}

func TestAFullRedisCountsAsDown(t *testing.T) {
	server := testserver.StartRedis(t)
	s := open(t, Config{URL: server.URL})
	m := join(t, s, "p", bucket(5))
	server.Do("config", "set", "maxmemory", 1)
	expect(t, "admitted", m.admitted("k", 10), 5)
	calls := s.Stats().Calls
	testserver.Eventually(t, "two probes", func() bool { return s.Stats().Calls > calls+2 })
	expect(t, "up", s.Stats().Up, false)
	server.Do("config", "set", "maxmemory", 0)
	awaitAnswer(t, m)
}

func TestTheFallbackSplitsAmongTheAgentsSeenInRedis(t *testing.T) {
	server := testserver.StartRedis(t)
	var fleet []*member
	for range 4 {
		fleet = append(fleet, join(t, open(t, Config{URL: server.URL}), "p", bucket(100)).change(func(p *limiter.Params) { p.Shared.Share = 0 }))
	}
	testserver.Eventually(t, "the agents to be counted", func() bool {
		counted := true
		for _, m := range fleet {
			m.admitted("warm", 1)
			counted = counted && m.ledger.Standing().Members == len(fleet)
		}
		return counted
	})
	server.Stop()
	for _, m := range fleet {
		m.settleIn()
		expect(t, "admitted", m.admitted("k", 100), 25)
	}
}

// replyDropper forwards to a server. Once armed, it closes a connection in place of its next reply.
func replyDropper(t *testing.T, target string) (addr string, armed *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	armed = new(atomic.Bool)
	forward := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		for buffer := make([]byte, 4096); ; {
			n, err := server.Read(buffer)
			if err != nil || armed.Swap(false) {
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client)
		}
	}()
	return listener.Addr().String(), armed
}

func TestALostReplyIsChargedOnce(t *testing.T) {
	for _, options := range []string{"", "?cluster=true"} {
		var server *testserver.Redis
		if options == "" {
			server = testserver.StartRedis(t)
		} else {
			server = testserver.StartRedis(t, "cluster-enabled yes", "cluster-announce-ip 127.0.0.1", "cluster-port "+testserver.Port(testserver.FreeAddr(t)))
		}
		addr, armed := replyDropper(t, server.Addr)
		if options != "" {
			server.Do("config", "set", "cluster-announce-port", testserver.Port(addr))
			server.Do("cluster", "addslotsrange", 0, 16383)
		}
		s := open(t, Config{URL: "redis://" + addr + options})
		m := join(t, s, "p", bucket(50))
		awaitAnswer(t, m)
		loseReply := func(what string, act func(), want int) {
			failures := s.Stats().Failures
			testserver.Eventually(t, what+" to lose its reply", func() bool {
				found, err := s.Reset(t.Context(), "p", ledger.HashKey("k"))
				if testkit.Must(t, err); !found || m.admitted("k", 10) != 10 {
					m.admitted("k", 1)
					return false
				}
				armed.Store(true)
				act()
				testserver.Eventually(t, "a reply to be dropped", func() bool { return !armed.Load() })
				time.Sleep(50 * time.Millisecond)
				return s.Stats().Failures > failures // or else the reply lost was one about the cluster's map
			})
			awaitUp(t, s)
			expect(t, what+options, s.remaining(t, "p", "k"), want)
		}
		loseReply("a charge", func() { m.admitted("k", 1) }, 39)
		loseReply("a refund", func() { m.Undo(&limiter.Ticket{}, limiter.Request{Key: "k"}, wallClock(), wallClock()) }, 41)
		server.Do("script", "flush")
		m.admitted("k", 1)
		expect(t, "after SCRIPT FLUSH", s.remaining(t, "p", "k"), 40)
	}
}
