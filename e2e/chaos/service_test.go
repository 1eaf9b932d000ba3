package chaos

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const (
	requestEvery = 50 * time.Millisecond
	// revivalWait is how long an agent with a state file waits for an etcd that may be down.
	revivalWait = 200 * time.Millisecond
)

// service is a place for one agent. It runs in the test's process, so every request can be timed
// and every set of parameters seen.
type service struct {
	site      *site
	number    int
	route     route
	stateFile string

	agent   atomic.Pointer[agent.Agent] // nil while it is down
	serving sync.Mutex                  // held while requests are in flight
	redis   *redislimit.Client
	closing sync.WaitGroup
	// onRedis counts the latest requests in a row that Redis decided.
	onRedis atomic.Int64
}

func startService(s *site, number int) *service {
	v := &service{site: s, number: number, route: s.newRoute(), stateFile: filepath.Join(s.t.TempDir(), "state.json")}
	v.start(giveUpAfter)
	s.t.Cleanup(func() {
		v.crash()
		v.closing.Wait()
	})
	return v
}

func (v *service) start(waitForEtcd time.Duration) {
	t, certs, quiet := v.site.t, &v.site.agentCerts, slog.New(slog.DiscardHandler)
	v.closing.Wait()
	v.route.each((*testserver.Proxy).Heal)
	var err error
	v.redis, err = redislimit.New(t.Context(), redislimit.Config{URL: v.site.redisURL, Logger: quiet})
	testkit.Must(t, err)
	a, err := agent.New(t.Context(), agent.Config{
		Etcd: v.route.addrs(), Redis: v.redis, StateFile: v.stateFile, StartTimeout: waitForEtcd,
		CAFile: certs.CAFile, CertFile: certs.CertFile, KeyFile: certs.KeyFile,
		Registerer: prometheus.NewRegistry(), Logger: quiet,
	})
	testkit.Must(t, err)
	a.Limiter("shared")
	a.Limiter("quick")
	v.onRedis.Store(0)
	v.agent.Store(a)
}

func (v *service) revive() {
	v.site.exposure().starts++
	v.start(revivalWait)
}

// replace lets the agent finish its requests and leave, and starts one that inherits nothing.
func (v *service) replace() {
	t := v.site.t
	v.serving.Lock()
	old := v.agent.Swap(nil)
	v.serving.Unlock()
	testkit.Must(t, old.Close())
	testkit.Must(t, v.redis.Close())
	testkit.Must(t, os.RemoveAll(v.stateFile))
	v.site.exposure().starts++
	v.start(giveUpAfter)
}

// crash cuts the network first, so that the agent cannot tell etcd that it is leaving.
func (v *service) crash() {
	v.route.each((*testserver.Proxy).Cut)
	if a := v.agent.Swap(nil); a != nil {
		v.closing.Go(func() {
			a.Close()
			v.redis.Close()
		})
	}
}

// serve makes requests of each policy, and looks at the parameters in force.
func (v *service) serve() {
	v.serving.Lock()
	defer v.serving.Unlock()
	a, w := v.agent.Load(), v.site.witness
	if a == nil || v.site.quiet.Load() {
		return
	}
	quota := a.Limiter("quota")
	fallbacks := quota.Stats().Fallbacks
	w.mustPass(quota, agent.Request{Key: string(rune('a' + time.Now().UnixMicro()%26))})
	if v.onRedis.Add(1); quota.Stats().Fallbacks > fallbacks {
		v.onRedis.Store(0)
	}
	w.mustPass(a.Limiter("whole"), agent.Request{})
	// Unequal loads give unequal shares.
	w.mustPass(a.Limiter("shared"), agent.Request{Cost: float64(1 + v.number%3)})
	_ = w.request(a.Limiter("moving"), agent.Request{Cost: 5}) // more than its limit
	v.press(a)

	if p := handle.Params(a.Limiter("whole")); p.Rule.Rate < firstEdition || p.Rule.Burst != p.Rule.Rate || float64(p.Concurrency) != p.Rule.Rate {
		w.fail("half a setting", "agent %d enforces %+v", v.number, *p)
	}
	for name, bounds := range map[string][2]float64{"moving": {minRate, maxRate}, "shared": {1, fleetRate}} {
		if p := handle.Params(a.Limiter(name)); p.Shadow || p.Rule.Unlimited || p.Rule.Rate < bounds[0] || p.Rule.Rate > bounds[1] {
			w.fail("out of bounds", "agent %d enforces on %s %+v", v.number, name, *p)
		}
	}
}

// share is the part of the fleet's rate that the agent allows, if it is running.
func (v *service) share() float64 {
	if a := v.agent.Load(); a != nil {
		return handle.Params(a.Limiter("shared")).Rule.Rate / fleetRate
	}
	return 0
}

func (s *site) sharesTotal() (total float64) {
	for _, v := range s.services {
		total += v.share()
	}
	return total
}

// offerLoad runs until the test ends.
func (s *site) offerLoad() {
	for _, v := range s.services {
		every(s.t, requestEvery, v.serve)
	}
	every(s.t, requestEvery, func() { s.witness.atMost("sum of shares", s.sharesTotal(), partitionFactor) })
}
