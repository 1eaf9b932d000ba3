package chaos

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	agents    = 10
	fleetRate = 2000
	// The bounds of the policy "moving".
	minRate, maxRate = 20, 80
	// firstEdition is the first rate of the policy "whole". Each edit of the file adds one.
	firstEdition = 1000
	// backUpEvery is the rounds between snapshots of etcd.
	backUpEvery = 10
)

// policyFile differs between controllers only in "author", which shows in etcd who wrote last.
// Every field of "whole" follows from the edition, so that a mixture of two would show.
// It has the daily policies of rounds to come, so that a restored snapshot has those in use.
func (s *site) policyFile(author int) string {
	file := fmt.Sprintf(`
policies:
  - {name: author, rate: %d/s}
  - {name: whole, scope: instance, rate: %[2]d/s, burst: %[2]d, concurrency: %[2]d}
  - {name: shared, rate: %d/s}
  - {name: quota, rate: 1000/s, key: ip, scope: redis}
  - {name: quick, rate: %d/s}
  - {name: daily-redis, rate: %[5]d/d, burst: %[5]d, key: ip, scope: redis}
  - name: moving
    scope: instance
    rate: 50/s
    adapt: {min_rate: %d/s, max_rate: %d/s, signals: [{name: pressure, query: max(pressure), target: 10}]}
`, author+1, s.edition, fleetRate, quickRate, dailyLimit, minRate, maxRate)
	for round := max(0, s.round-1); round <= s.round+backUpEvery; round++ {
		file += dailyPolicy(round)
	}
	return file
}

// site is the whole installation.
type site struct {
	t           *testing.T
	etcd        *cluster
	redis       [2]*testserver.Redis
	redisRoute  route
	redisURL    string
	prometheus  *testserver.Prometheus
	controllers []*candidate
	services    [agents]*service
	witness     *witness
	agentCerts  testserver.Certs // no files unless etcd asks for them
	edition     int
	round       int
	books       atomic.Pointer[books]
	// quiet stops the traffic and steadies the signal.
	quiet atomic.Bool
}

// candidate is a controller with its own policy file and its own way to etcd.
type candidate struct {
	*rig.Controller
	route route
	file  string
	// data is the embedded etcd's folder, if there is one.
	data string
}

// startSite leaves etcd and the controllers to start.
func startSite(t *testing.T, start func(*site)) *site {
	s := &site{t: t, witness: startWitness(t), edition: firstEdition}
	// With a log, a Redis that is killed forgets nothing.
	servers, proxies, url := testserver.StartProxiedRedisSentinel(t, "appendonly yes", "appendfsync no")
	s.redis, s.redisRoute, s.redisURL = servers, proxies[:], url
	// The signal swings about its target, so the leader always has something to write.
	pressure := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		if s.quiet.Load() {
			fmt.Fprintln(w, "pressure 5")
			return
		}
		fmt.Fprintln(w, "pressure", 5+10*(time.Now().Unix()/8%2))
	}))
	t.Cleanup(pressure.Close)
	s.prometheus = testserver.StartPrometheus(t, []string{pressure.Listener.Addr().String()}, time.Second)
	start(s)
	for i := range s.services {
		s.services[i] = startService(s, i)
	}
	return s
}

// startBeside starts two controllers beside an etcd of their own.
func (s *site) startBeside(start etcdStarter) {
	s.etcd = startCluster(s.t, start)
	testserver.Eventually(s.t, "etcd", s.etcd.healthy)
	for i := range 2 {
		c := &candidate{route: s.newRoute(), file: filepath.Join(s.t.TempDir(), "flyball.yaml")}
		testkit.Replace(s.t, c.file, s.policyFile(i))
		c.Controller = rig.StartController(s.t, "--config.file", c.file, "--config.overrule", "--prometheus.url", s.prometheus.URL,
			"--etcd.endpoints", strings.Join(c.route.addrs(), ","))
		s.controllers = append(s.controllers, c)
	}
}

func (s *site) nextRound() {
	s.round++
	s.openBooks()
}

// edit gives every controller the next edition of the policy file.
func (s *site) edit() {
	s.edition++
	for i, c := range s.controllers {
		testkit.Replace(s.t, c.file, s.policyFile(i))
	}
}

// route is one client's network: a proxy for each server.
type route []*testserver.Proxy

func (s *site) newRoute() (r route) {
	for _, addr := range s.etcd.addrs {
		r = append(r, testserver.StartProxy(s.t, addr))
	}
	return r
}

func (r route) addrs() (addrs []string) {
	r.each(func(p *testserver.Proxy) { addrs = append(addrs, p.Addr) })
	return addrs
}

func (r route) each(do func(*testserver.Proxy)) {
	for _, p := range r {
		do(p)
	}
}
