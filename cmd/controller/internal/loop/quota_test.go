package loop

import (
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testserver"
)

func (f *fixture) joinFleet() *agent.Agent {
	a := get(agent.New(f.t.Context(), agent.Config{
		Etcd: []string{f.etcd.Addr}, StartTimeout: time.Minute,
		Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	}))(f.t)
	f.t.Cleanup(func() { _ = a.Close() })
	return a
}

func TestStatusShowsABlockedKeyAsRefusedUntilItStops(t *testing.T) {
	f := newFixture(t, "policies: [{name: orders, rate: 5/m, key: ip, scope: instance, exceptions: [{key: 10.0.0.1, block: true}]}]")
	c, l := f.start(&f.dial), f.joinFleet()
	testserver.Eventually(t, "the policy", func() bool { return l.Limiter("orders").Policy() != nil })
	const perSecond, seconds = 20, 6
	began := time.Now()
	for i := range perSecond * seconds {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / perSecond)))
		l.Limiter("orders").AllowKey("10.0.0.1")
	}
	if load := c.Status().Policies[0].Load; math.Abs(load.Offered-perSecond) > perSecond/10 || load.Admitted != 0 {
		t.Errorf("shown %+v, want %d/s refused", load, perSecond)
	}
	f.await("the load to end", func(p PolicyStatus) bool { return p.Load.Offered == 0 })
}
