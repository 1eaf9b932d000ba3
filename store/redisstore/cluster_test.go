package redisstore

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// keyOn finds a key that a node holds.
func (m *member) keyOn(node *testserver.Redis) string {
	for i := 0; ; i++ {
		key := strconv.Itoa(i)
		holder, err := m.store.cluster.MasterForKey(m.t.Context(), keyName(m.ledger.prefix, ledger.HashKey(key), 0))
		if testkit.Must(m.t, err); holder.Options().Addr == node.Addr {
			return key
		}
	}
}

func TestAClusterFailoverKeepsTheCount(t *testing.T) {
	for name, fail := range map[string]func(*testserver.Process){"killed": (*testserver.Process).Stop, "frozen": (*testserver.Process).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, url := testserver.StartRedisCluster(t)
			primary := nodes[0] // the only one in the URL
			replica := testserver.StartRedisClusterReplica(t, primary, nodes)
			s := open(t, Config{URL: url, Timeout: time.Second})
			m := join(t, s, "p", bucket(10))
			key := m.keyOn(primary)
			expect(t, "before", m.admitted(key, 6), 6)
			testserver.Eventually(t, "replication", func() bool { return replica.Info("master_repl_offset") == primary.Info("master_repl_offset") })
			fail(primary.Process)
			expect(t, "meanwhile", m.admitted(key, 1), 1)
			expect(t, "fallbacks", m.fallbacks(), 1)
			replica.Do("cluster", "failover", "takeover")
			start := time.Now()
			awaitUp(t, s)
			t.Logf("the breaker closed %v after the promotion", time.Since(start))
			expect(t, "after, less the debt", m.admitted(key, 20), 3)
			expect(t, "fallbacks", m.fallbacks(), 1)
		})
	}
}

func TestARequestWaitsForOnlyOneFrozenNode(t *testing.T) {
	nodes, url := testserver.StartRedisCluster(t)
	s := open(t, Config{URL: url, Timeout: 2 * time.Second})
	var policies []*member
	var keys []string
	for i, node := range nodes {
		m := join(t, s, fmt.Sprint("p", i), bucket(1))
		policies, keys = append(policies, m), append(keys, m.keyOn(node))
		node.Freeze()
	}
	for i, m := range policies {
		expect(t, "admitted", m.admitted(keys[i], 1), 1)
	}
	expect(t, "timeouts", s.Stats().Failures, 1)
}

func TestAnAgentStartsWhileANodeIsDown(t *testing.T) {
	nodes, url := testserver.StartRedisCluster(t)
	for _, node := range nodes {
		url += "&addr=" + node.Addr
	}
	finder := join(t, open(t, Config{URL: url}), "p", bucket(1))
	trial, err := finder.store.cluster.MasterForKey(t.Context(), finder.store.prefix)
	testkit.Must(t, err)
	var healthy string
	for _, node := range nodes {
		if node.Do("config", "set", "cluster-require-full-coverage", "no"); node.Addr != trial.Options().Addr {
			healthy = finder.keyOn(node)
		} else {
			node.Stop()
		}
	}
	m := join(t, open(t, Config{URL: url}), "p", bucket(1))
	m.admitted(healthy, 1)
	expect(t, "fallbacks on a healthy node", m.fallbacks(), 0)
}
