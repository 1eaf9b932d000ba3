package chaos

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	takeoverLimit    = 5 * time.Second
	convergenceLimit = 10 * time.Second
	giveUpAfter      = 90 * time.Second
)

// await polls until nothing is amiss, and returns the last thing that was.
func await(amiss func() string) (last string, cleared bool) {
	for began := time.Now(); time.Since(began) < giveUpAfter; time.Sleep(100 * time.Millisecond) {
		what := amiss()
		if what == "" {
			return last, true
		}
		last = what
	}
	return last, false
}

// converge waits for flyball to be whole again. Each part's time runs from when the server that it
// needs is back, which takes an election, a failover or a restart.
func (s *site) converge() {
	var parts sync.WaitGroup
	part := func(server string, healthy func() bool, amiss func() string) {
		parts.Go(func() {
			for began := time.Now(); !healthy(); time.Sleep(100 * time.Millisecond) {
				if time.Since(began) > giveUpAfter {
					s.witness.fail("the test's own servers", "%s did not come back", server)
					return
				}
			}
			watch := s.witness.start()
			if last, _ := await(amiss); time.Since(watch.began) > convergenceLimit {
				s.t.Logf("the last thing amiss: %s", last)
			}
			watch.stop("convergence after "+server, convergenceLimit)
		})
	}
	part("etcd", s.etcd.healthy, s.controlAmiss)
	part("Redis", s.redisHealthy, s.redisAmiss)
	part("Prometheus", s.prometheusHealthy, s.signalsAmiss)
	parts.Wait()
}

func (s *site) controlAmiss() string {
	for _, v := range s.services {
		a := v.agent.Load()
		if status := a.Status(); !status.Controller || status.Staleness > etcdstore.StaleAfter {
			return fmt.Sprintf("agent %d has %+v", v.number, status)
		}
		if rate := handle.Params(a.Limiter("whole")).Rule.Rate; rate != float64(s.edition) {
			return fmt.Sprintf("agent %d has edition %g, not %d", v.number, rate, s.edition)
		}
	}
	leaders := 0
	for i, c := range s.controllers {
		status, err := c.Status()
		if err != nil || status.Stale || status.Policy("whole").Rate != float64(s.edition) || status.Policy("shared").Agents != agents {
			return fmt.Sprintf("controller %d: error %v, stale %t, edition %g, %d agents",
				i, err, status.Stale, status.Policy("whole").Rate, status.Policy("shared").Agents)
		}
		if status.Role == "leader" {
			leaders++
		}
	}
	if total := s.sharesTotal(); leaders != 1 || math.Abs(total-1) > 0.001 {
		return fmt.Sprintf("%d leaders, and the shares add up to %.3f", leaders, total)
	}
	return ""
}

// prometheusHealthy also waits for controllers that embed etcd, which start only once it has a quorum.
func (s *site) prometheusHealthy() bool {
	starting := func(c *candidate) bool { return !testserver.Answers("http://" + c.Addr + "/-/ready")() }
	return testserver.Answers(s.prometheus.URL+"/-/ready")() && !slices.ContainsFunc(s.controllers, starting)
}

func (s *site) signalsAmiss() string {
	for i, c := range s.controllers {
		status, _ := c.Status() // one that fails has no signals
		if signals := status.Policy("moving").Signals; len(signals) == 0 || signals[0].Reading == nil {
			return fmt.Sprintf("controller %d has the signals %+v", i, signals)
		}
	}
	return ""
}

// leader needs the site to have converged.
func (s *site) leader() int {
	return max(0, slices.IndexFunc(s.controllers, func(c *candidate) bool {
		status, _ := c.Status()
		return status.Role == "leader"
	}))
}

// awaitSuccessor waits until some other controller has published.
func (s *site) awaitSuccessor(deposed int) {
	s.etcd.must(func(ctx context.Context, client *clientv3.Client) error {
		for old := fmt.Sprintf(`"rate":%d,`, deposed+1); ; time.Sleep(50 * time.Millisecond) {
			response, err := client.Get(ctx, settingsDir+"author")
			if err != nil || len(response.Kvs) == 1 && !strings.Contains(string(response.Kvs[0].Value), old) {
				return err
			}
		}
	})
}
