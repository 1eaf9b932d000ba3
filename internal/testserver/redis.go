package testserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Redis is a running redis-server, or the program that FLYBALL_REDIS_SERVER names, such as valkey-server.
type Redis struct {
	*Process
	// Addr is its host:port, and URL the same for a Config.
	Addr, URL string
	// Client has no credentials.
	Client *redis.Client
}

// StartRedis starts a server that saves nothing. Each setting is a line of redis.conf.
func StartRedis(t TB, settings ...string) *Redis {
	t.Helper()
	return startRedis(t, "redis-server", append([]string{`save ""`, "repl-diskless-sync-delay 0"}, settings...))
}

func startRedis(t TB, program string, settings []string, args ...string) *Redis {
	t.Helper()
	addr, dir := FreeAddr(t), t.TempDir()
	file := filepath.Join(dir, "redis.conf")
	lines := append([]string{"bind 127.0.0.1", "port " + Port(addr), fmt.Sprintf("dir %q", dir)}, settings...)
	must(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	program = cmp.Or(os.Getenv("FLYBALL_REDIS_SERVER"), program)
	r := &Redis{
		Process: Start(t, Listens(addr), program, append([]string{file}, args...)...),
		Addr:    addr, URL: "redis://" + addr, Client: redis.NewClient(&redis.Options{Addr: addr, Protocol: 2}),
	}
	t.Cleanup(func() { r.Client.Close() })
	return r
}

// Port is the port of a host:port.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// Do runs a command, and fails the test if it fails.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	reply, err := r.Client.Do(context.Background(), args...).Result()
	must(r.t, err)
	return reply
}

// Info is one field of INFO, such as used_cpu_user, or empty if there is none.
func (r *Redis) Info(field string) string {
	r.t.Helper()
	_, rest, _ := strings.Cut(r.Do("info", "everything").(string), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// StartRedisCluster starts three primaries, and returns them with the cluster's URL.
func StartRedisCluster(t TB) (nodes []*Redis, url string) {
	t.Helper()
	const primaries, slots = 3, 16384
	var firstBus string
	for i := range primaries {
		bus := Port(FreeAddr(t))
		node := StartRedis(t, "cluster-enabled yes", "cluster-port "+bus)
		node.Do("cluster", "addslotsrange", i*slots/primaries, (i+1)*slots/primaries-1)
		node.Do("cluster", "set-config-epoch", i+1)
		nodes, firstBus = append(nodes, node), cmp.Or(firstBus, bus)
		if i > 0 {
			node.Do("cluster", "meet", "127.0.0.1", Port(nodes[0].Addr), firstBus)
		}
	}
	for _, node := range nodes {
		Eventually(t, "the cluster to form", func() bool {
			return strings.Contains(node.Do("cluster", "info").(string), "cluster_state:ok")
		})
	}
	return nodes, nodes[0].URL + "?cluster=true"
}

// StartRedisClusterReplica gives a primary a replica, and returns once it has synced and all the nodes know it.
func StartRedisClusterReplica(t TB, primary *Redis, nodes []*Redis) *Redis {
	t.Helper()
	bus := Port(FreeAddr(t))
	replica := StartRedis(t, "cluster-enabled yes", "cluster-port "+bus)
	for _, node := range nodes {
		node.Do("cluster", "meet", "127.0.0.1", Port(replica.Addr), bus)
	}
	id := primary.Do("cluster", "myid")
	Eventually(t, "the replica to meet its primary", func() bool {
		return replica.Client.Do(context.Background(), "cluster", "replicate", id).Err() == nil
	})
	Eventually(t, "the replica to sync", func() bool { return replica.Info("master_link_status") == "up" })
	for _, node := range nodes {
		Eventually(t, "the replica to be known", func() bool { return len(node.Do("cluster", "replicas", id).([]any)) > 0 })
	}
	return replica
}

// StartRedisSentinel starts a primary, its replica and a Sentinel that fails over within a
// second or two. The URL is the Sentinel's.
func StartRedisSentinel(t TB) (primary, replica *Redis, url string) {
	t.Helper()
	primary = StartRedis(t)
	replica = StartRedis(t, "replicaof 127.0.0.1 "+Port(primary.Addr))
	return primary, replica, startSentinel(t, primary.Addr, replica)
}

// StartProxiedRedisSentinel is StartRedisSentinel with each server, the primary first, known only by
// the address of its proxy. Each setting is a line of both servers' redis.conf.
func StartProxiedRedisSentinel(t TB, settings ...string) (servers [2]*Redis, proxies [2]*Proxy, url string) {
	t.Helper()
	for i := range servers {
		proxies[i] = StartProxy(t, "")
		lines := append([]string{"replica-announce-port " + Port(proxies[i].Addr)}, settings...)
		if i > 0 {
			lines = append(lines, "replicaof 127.0.0.1 "+Port(proxies[0].Addr))
		}
		servers[i] = StartRedis(t, lines...)
		proxies[i].Retarget(servers[i].Addr)
	}
	return servers, proxies, startSentinel(t, proxies[0].Addr, servers[1])
}

func startSentinel(t TB, primaryAddr string, replica *Redis) (url string) {
	t.Helper()
	Eventually(t, "the replica to sync", func() bool { return replica.Info("master_link_status") == "up" })
	sentinel := startRedis(t, "redis-sentinel", []string{
		"sentinel monitor main 127.0.0.1 " + Port(primaryAddr) + " 1",
		"sentinel down-after-milliseconds main 1000", "sentinel failover-timeout main 2000",
	}, "--sentinel")
	Eventually(t, "the Sentinel to know the replica", func() bool {
		return strings.Contains(fmt.Sprint(sentinel.Do("sentinel", "replicas", "main")), "master-link-status ok")
	})
	return sentinel.URL + "?master_name=main"
}
