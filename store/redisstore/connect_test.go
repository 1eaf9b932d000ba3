package redisstore

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// documentedACL is the line of redis.conf in the manual. Its password is PASSWORD.
func documentedACL(t *testing.T) string {
	manual, err := os.ReadFile("../../docs/quotas.md")
	testkit.Must(t, err)
	return string(regexp.MustCompile(`(?m)^user flyball .*$`).Find(manual))
}

// startWholeCluster starts one node that holds every slot.
func startWholeCluster(t *testing.T, settings ...string) *testserver.Redis {
	node := testserver.StartRedis(t, append(settings, "cluster-enabled yes", "cluster-port "+testserver.Port(testserver.FreeAddr(t)))...)
	node.Do("cluster", "addslotsrange", 0, 16383)
	return node
}

func TestTLSAndTheDocumentedACL(t *testing.T) {
	certs, addr := testserver.NewCerts(t), testserver.FreeAddr(t)
	testserver.StartRedis(t, "tls-port "+testserver.Port(addr),
		"tls-cert-file "+certs.CertFile, "tls-key-file "+certs.KeyFile, "tls-ca-cert-file "+certs.CAFile, "user default off", documentedACL(t))
	url := "rediss://flyball:PASSWORD@" + addr + "/3"
	s := open(t, Config{URL: url, TLS: certs.TLS()})
	for range 2 {
		m := join(t, s, "p", bucket(3))
		m.admitted("k", 5)
		expect(t, "fallbacks", m.fallbacks(), 0)
		awaitCount(t, m)
	}
	expect(t, "remaining", s.remaining(t, "p", "k"), 0)
	expect(t, "up, with an unknown authority", open(t, Config{URL: url}).Stats().Up, false)
}

func TestTheDocumentedACLServesASlotThatIsMoving(t *testing.T) {
	t.Parallel()
	nodes, _ := testserver.StartRedisCluster(t)
	for _, node := range nodes {
		rules := []any{"acl", "setuser"}
		for _, word := range regexp.MustCompile(`\S+`).FindAllString(documentedACL(t), -1)[1:] {
			rules = append(rules, word)
		}
		node.Do(rules...)
	}
	m := join(t, open(t, Config{URL: "redis://flyball:PASSWORD@" + nodes[0].Addr + "?cluster=true"}), "p", bucket(3))
	key := m.keyOn(nodes[0])
	slot := nodes[0].Do("cluster", "keyslot", keyName(m.ledger.prefix, ledger.HashKey(key), 0))
	nodes[1].Do("cluster", "setslot", slot, "importing", nodes[0].Do("cluster", "myid"))
	nodes[0].Do("cluster", "setslot", slot, "migrating", nodes[1].Do("cluster", "myid"))
	expect(t, "admitted", m.admitted(key, 5), 3)
	expect(t, "fallbacks", m.fallbacks(), 0)
}

func TestAUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "redis") // a test's own directory may be too long for a socket
	testkit.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "sock")
	testserver.StartRedis(t, "unixsocket "+path)
	m := join(t, open(t, Config{URL: "unix://" + path + "?db=2"}), "p", bucket(3))
	awaitUp(t, m.store)
	expect(t, "admitted", m.admitted("k", 5), 3)
	expect(t, "fallbacks", m.fallbacks(), 0)
}

// One node with every slot answers as a proxy in front of shards does: CROSSSLOT, and never MOVED.
func TestAShardedRedisBehindOneAddress(t *testing.T) {
	t.Parallel()
	m := join(t, open(t, Config{URL: startWholeCluster(t).URL}), "p", bucket(1))
	awaitUp(t, m.store)
	var callers sync.WaitGroup
	for i := range 100 {
		callers.Go(func() { expect(t, "admitted", m.admitted(strconv.Itoa(i), 2), 1) })
	}
	callers.Wait()
	expect(t, "fallbacks", m.fallbacks(), 0)
}

func TestAClusterWithoutItsOptionStaysDownAndSaysWhy(t *testing.T) {
	t.Parallel()
	nodes, _ := testserver.StartRedisCluster(t)
	for _, node := range nodes { // one of them holds the first trial's slot
		var log testkit.Log
		s, err := New(t.Context(), Config{URL: node.URL, Timeout: 10 * time.Second, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		testkit.Must(t, err)
		m := join(t, s, "p", bucket(1))
		for i := range 50 {
			m.admitted(strconv.Itoa(i), 1)
		}
		calls := s.Stats().Calls
		testserver.Eventually(t, "the advice, and more tries", func() bool { return log.Has("cluster=true") && s.Stats().Calls > calls+5 })
		testkit.Must(t, s.Close())
		expect(t, "said to be back", s.Stats().Up || log.Has("answering again"), false)
	}
}

func TestANodeMayHaveOnlyTheHostsCertificate(t *testing.T) {
	t.Parallel()
	// The certificate is for localhost and 127.0.0.1, and the node announces another address.
	certs, port := testserver.NewCerts(t), testserver.Port(testserver.FreeAddr(t))
	if listener, err := net.Listen("tcp", "127.0.0.2:0"); err != nil {
		t.Skip("this system has only one loopback address")
	} else {
		listener.Close()
	}
	startWholeCluster(t, "bind 127.0.0.1 127.0.0.2", "cluster-announce-ip 127.0.0.2", "tls-cluster yes", "tls-port "+port,
		"tls-cert-file "+certs.CertFile, "tls-key-file "+certs.KeyFile, "tls-ca-cert-file "+certs.CAFile, "cluster-announce-port "+port)
	awaitAnswer(t, join(t, open(t, Config{URL: "rediss://localhost:" + port + "?cluster=true", TLS: certs.TLS()}), "p", bucket(1)))
	expect(t, "up, under a name that the certificate lacks",
		open(t, Config{URL: "rediss://127.0.0.2:" + port + "?cluster=true", TLS: certs.TLS()}).Stats().Up, false)
}
