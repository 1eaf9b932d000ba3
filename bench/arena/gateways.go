package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/sim"
)

const (
	nginx, haproxy = "nginx", "HAProxy"
	// gatewayLoad times the first capacity is offered, before and after that halves.
	gatewayLoad = 3
	// someLost is the share of ends that a lossy trial loses.
	someLost = 0.01
)

// gatewayResult is of flyball in one place, in front of one service. Goodput is a share of the capacity at the time.
type gatewayResult struct {
	Service string `json:"service"`
	// Gateway is empty for the agent's own proxy.
	Gateway  string  `json:"gateway"`
	EndsLost float64 `json:"ends_lost"`

	RefusedInCalm float64 `json:"refused_in_calm"`
	Goodput       float64 `json:"goodput"`
	P99           float64 `json:"p99_seconds"`
	HalvedGoodput float64 `json:"halved_goodput"`
	HalvedP99     float64 `json:"halved_p99_seconds"`
	Lag           float64 `json:"lag_seconds"`
}

func (g gatewayResult) cells() []string {
	return []string{
		g.Service, cmp.Or(g.Gateway, "the agent's proxy") + lagNote(g.Lag), percent(g.EndsLost),
		percent(g.Goodput), millis(g.P99), percent(g.HalvedGoodput), millis(g.HalvedP99), percent(g.RefusedInCalm),
	}
}

// capacities are a service's, before and after it is halved.
type capacities struct{ whole, halved float64 }

// runGateways judges all of a service's trials by the mean of the capacities measured between them,
// so that the error of one measurement is not taken for a difference between gateways.
func (a *arena) runGateways(t *scope.T, s *service) (results []gatewayResult) {
	all := []setup{{}, {gateway: nginx}, {gateway: haproxy}, {gateway: nginx, lost: someLost}, {gateway: haproxy, lost: someLost}}
	sum := a.measureCapacities(t, s)
	offered := sum.whole
	var seen []requests
	for _, with := range all {
		seen = append(seen, a.runGateway(t, s, with, offered))
		c := a.measureCapacities(t, s)
		sum = capacities{sum.whole + c.whole, sum.halved + c.halved}
	}
	measured := float64(len(all) + 1)
	for i, with := range all {
		results = append(results, a.judgeGateway(s, with, seen[i], capacities{sum.whole / measured, sum.halved / measured}))
	}
	return results
}

func (a *arena) measureCapacities(t *scope.T, s *service) (c capacities) {
	t.Run(func(t *scope.T) {
		d := a.deploy(t, s, setup{contender: unlimited})
		c.whole = keepBusy(t, s, d.client, served, time.Second)
		if !halve(t, d)() {
			t.Fatalf("%s could not be halved", s.name)
		}
		c.halved = keepBusy(t, s, d.client, served, time.Second)
	})
	return c
}

// halve asks a service to lose half of its capacity, and returns a function that waits to learn whether it has.
func halve(t *scope.T, d deployment) func() bool {
	send, answer := newHTTPClient(t, d.upstream), make(chan outcome, 1)
	go func() { answer <- send("/halve") }()
	return func() bool { return <-answer == served }
}

// runGateway sends a calm, and then an overload in the middle of which the service is halved.
func (a *arena) runGateway(t *scope.T, s *service, with setup, capacity float64) (seen requests) {
	with.contender, with.policies = flyball, []string{p99Policy(workload.Policy, s.target)}
	phases := []sim.Phase{{For: a.calm, Rate: calmLoad * capacity}, {For: 2 * a.overload, Rate: gatewayLoad * capacity}}
	t.Run(func(t *scope.T) {
		d := a.deploy(t, s, with)
		timeline := a.startTimeline(t, d)
		l := startLoad(d.client, schedule(phases, s.endpoints, a.seed))
		l.sendUntil(a.calm + a.overload)
		halved := halve(t, d)
		seen = l.finish(a.calm+2*a.overload, s.target)
		if !halved() {
			t.Fatalf("%s could not be halved", s.name)
		}
		timeline.print(t, fmt.Sprintf("%s behind %s, losing %s of ends", s.name, cmp.Or(with.gateway, "the proxy"), percent(with.lost)), seen, s.target)
	})
	return seen
}

func (o *options) judgeGateway(s *service, with setup, seen requests, c capacities) gatewayResult {
	rise, halved, end := o.calm, o.calm+o.overload, o.calm+2*o.overload
	calm := seen.between(0, rise)
	return gatewayResult{
		Service: s.name, Gateway: with.gateway, EndsLost: with.lost,
		RefusedInCalm: calm.with(refused).shareOf(calm), Lag: seen.lag().Seconds(),
		Goodput: seen.goodput(rise, halved, s.target) / c.whole, P99: seen.between(rise, halved).p99().Seconds(),
		HalvedGoodput: seen.goodput(halved, end, s.target) / c.halved, HalvedP99: seen.between(halved, end).p99().Seconds(),
	}
}

// startGateway runs a configuration from deploy/, with only its addresses and policies changed.
func (a *arena) startGateway(t *scope.T, with setup, front, agentAddr, spoe, upstream string) {
	ends, dir := agentAddr, t.TempDir()
	if with.lost > 0 {
		ends = a.startLossyRelay(t, agentAddr, with.lost)
	}
	rewrite := func(file string, oldNew ...string) string {
		return testserver.Rewrite(t, filepath.Join(a.root, "deploy", file), dir, append(oldNew,
			"127.0.0.1:8000", front, "127.0.0.1:8080", upstream, "policy=per-address&policy=site", "policy="+workload.Policy)...)
	}
	if with.gateway == nginx {
		testserver.StartNginx(t, rewrite("nginx/nginx.conf", "server=127.0.0.1:9771", "server="+ends, "127.0.0.1:9771", agentAddr), front)
		return
	}
	testserver.Rewrite(t, filepath.Join(a.root, "deploy", "haproxy", "flyball.conf"), dir)
	testserver.StartHAProxy(t, rewrite("haproxy/haproxy.cfg", "127.0.0.1:9771", ends, "127.0.0.1:9772", spoe), front)
}

// startLossyRelay passes on datagrams but for a share of them, and returns its address.
func (a *arena) startLossyRelay(t *scope.T, to string, lost float64) string {
	in, err := net.ListenPacket("udp", "127.0.0.1:0")
	t.Must(err)
	t.Cleanup(func() { in.Close() })
	agent, err := net.ResolveUDPAddr("udp", to)
	t.Must(err)
	go func() {
		random, buffer := rand.New(rand.NewPCG(a.seed, 0)), make([]byte, 1<<10)
		for {
			n, _, err := in.ReadFrom(buffer)
			if err != nil {
				return
			}
			if random.Float64() >= lost {
				_, _ = in.WriteTo(buffer[:n], agent) // one more is lost if it fails
			}
		}
	}()
	return in.LocalAddr().String()
}
