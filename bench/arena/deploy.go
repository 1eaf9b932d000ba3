package main

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// arena runs trials, one at a time.
type arena struct {
	*machine
	options
	// whole lasts as long as the arena does, for what the trials share.
	whole      *scope.T
	database   string // its URL, once it is started
	capacities map[string]capacity
}

func newArena(t *scope.T, o options) *arena {
	return &arena{machine: newMachine(t), options: o, whole: t, capacities: map[string]capacity{}}
}

// prepare starts what a service's trials share. It is for the goroutine that made the arena.
func (a *arena) prepare(s *service) {
	if s.kind == querying && a.database == "" {
		a.database = a.startPostgres(a.whole)
	}
}

// setup is what stands in front of a service.
type setup struct {
	contender string
	// The rest are for flyball. policies are YAML mappings, and routes is the proxy's routes file.
	policies   []string
	routes     string
	controller bool
	// gateway takes the place of the agent's proxy, and lost is the share of its ends that never reach the agent.
	gateway string
	lost    float64
}

// withTarget is a contender as the arena runs it: flyball is told the target and nothing else.
func withTarget(contender string, s *service) setup {
	return setup{contender: contender, policies: []string{p99Policy(workload.Policy, s.target)}}
}

func p99Policy(name string, target time.Duration) string {
	return fmt.Sprintf("{name: %s, adapt: {p99: %v}}", name, target)
}

// deployment is a running service with its contender.
type deployment struct {
	client client
	// metrics is the URL of the contender's, and controller that of flyball's controller if it has one.
	metrics, controller string
	// upstream is the address of a service that is behind a proxy.
	upstream string
}

// deploy starts a service afresh. It is killed when t ends, whatever work it still has.
func (a *arena) deploy(t *scope.T, s *service, with setup) deployment {
	addr, metrics, spoe := testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)
	server := []string{
		a.program(t, "bench/arena/server"), "-listen", addr, "-metrics", metrics, "-contender", with.contender,
		"-core-share", fmt.Sprint(float64(s.cores) / float64(len(a.cores))), "-calm", a.calm.String(),
	}
	d := deployment{metrics: "http://" + metrics + "/metrics"}
	if s.proxied() {
		d.upstream = a.startUpstream(t, s)
	}
	var line []string
	switch {
	case !s.proxied():
		line = a.on(s.cores, append(server,
			"-work", string(s.kind), "-blocks", a.blocks(s.hash), "-database", a.database, "-grpc="+strconv.FormatBool(s.grpc))...)
	case with.contender != flyball:
		line = slices.Concat([]string{"env", "GOMAXPROCS=1"}, server, []string{"-upstream", d.upstream})
	case with.gateway != "":
		line = []string{a.program(t, "cmd/agent"), "--web.listen-address=" + metrics, "--spoe.listen-address=" + spoe}
	default:
		route := "--proxy.policy=" + workload.Policy
		if with.routes != "" {
			route = "--proxy.routes-file=" + t.File("routes.yaml", []byte(with.routes))
		}
		line = []string{
			a.program(t, "cmd/agent"), "--proxy.listen-address=" + addr, "--web.listen-address=" + metrics,
			"--proxy.upstream=http://" + d.upstream, route,
		}
	}
	if with.contender == flyball {
		source := "--config.file=" + t.File("flyball.yaml", []byte("policies: ["+strings.Join(with.policies, ", ")+"]"))
		if with.controller {
			d.controller, source = a.startController(t, source, metrics)
		}
		line = append(line, source)
	}
	answers, listens := testserver.Answers(d.metrics), testserver.Listens(addr)
	daemon(t, func() bool { return answers() && (with.gateway != "" || listens()) }, line...)
	if with.gateway != "" { // after the agent, or HAProxy would take that to be down
		a.startGateway(t, with, addr, metrics, spoe, d.upstream)
	}
	if s.grpc {
		d.client = newGRPCClient(t, addr)
	} else {
		d.client = newHTTPClient(t, addr)
	}
	return d
}

// startController starts etcd, and a controller that scrapes an agent. It returns the controller's
// URL, and the flag that gives the agent that etcd.
func (a *arena) startController(t *scope.T, fileFlag, agentAddr string) (url, etcdFlag string) {
	program, addr := a.program(t, "cmd/controller"), testserver.FreeAddr(t)
	url, etcdFlag = "http://"+addr, "--etcd.endpoints="+testserver.StartEtcd(t).Addr
	daemon(t, testserver.Answers(url+"/-/ready"), program, "run", fileFlag, etcdFlag, "--scrape.target="+agentAddr, "--web.listen-address="+addr)
	return url, etcdFlag
}

// startUpstream starts a service that is not in Go, and returns its address.
func (a *arena) startUpstream(t *scope.T, s *service) string {
	addr, dir := testserver.FreeAddr(t), filepath.Join(a.root, "bench", "arena", "upstreams")
	_, port, err := net.SplitHostPort(addr)
	t.Must(err)
	line := []string{testserver.Find(t, string(s.kind))}
	if s.kind == node {
		line = append(line, filepath.Join(dir, "hash.mjs"), port, a.blocks(s.hash), strconv.Itoa(workload.BlockSize))
	} else {
		// gunicorn 20 gives a thread to a new connection before any request comes on it. With keep-alive,
		// the spare connections in a proxy's pool would hold threads for good.
		line = append(line, "--bind", addr, "--threads", strconv.Itoa(gunicornThreads), "--keep-alive", "0",
			"--env", fmt.Sprint("THREADS=", gunicornThreads), "--chdir", dir, "waiting")
	}
	daemon(t, testserver.Answers("http://"+addr+s.endpoints[0].path), a.on(s.cores, line...)...)
	return addr
}
