package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// footprintRows measure what an agent costs besides its decisions.
func footprintRows() []row {
	const policies = 1000
	return []row{
		{name: "Memory for each of 1,000,000 keys", unit: "B", bound: 40, rounds: once, setup: func(*scope.T) []contender {
			return []contender{
				{"flyball", bytesPerKey(flyballKeys("token_bucket").start)},
				{"throttled", bytesPerKey(throttledLimiter)},
				{"sethvargo/go-limiter", bytesPerKey(goLimiter)},
			}
		}},
		// A median of short rounds would leave out work that comes seldom.
		{name: "Idle CPU on etcd, 1,000 policies in use", unit: "% of a core", bound: 0.1, rounds: once, setup: func(t *scope.T) []contender {
			etcd := testserver.StartEtcd(t)
			publishFixed(t, etcd, policies)
			return []contender{{"flyball", func(t *scope.T) float64 { return idleCPU(t, etcd, policies) }}}
		}},
	}
}

// bytesPerKey counts a key's own text for the limiters that keep it.
func bytesPerKey(start func(*scope.T, limit) func(string) bool) func(*scope.T) float64 {
	const keys = 1_000_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	return func(t *scope.T) float64 {
		before, allow := heap(), start(t, limit{10, time.Hour})
		for i := range keys {
			if !allow("user-" + strconv.Itoa(i)) {
				t.Fatalf("key %d was refused", i)
			}
		}
		defer runtime.KeepAlive(allow)
		return (heap() - before) / keys
	}
}

func publishFixed(t *scope.T, etcd *testserver.Etcd, policies int) {
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{etcd.Addr}})
	t.Must(err)
	defer store.Close() // the controller's lease would be counted as the agent's work
	term, err := store.Campaign(context.Background(), "bench")
	t.Must(err)
	defer term.Resign()
	settings := make([]wire.Setting, policies)
	for i := range settings {
		p := policy.Policy{Name: "p" + strconv.Itoa(i), Rate: policy.Rate{Count: 100, Period: time.Second}}
		settings[i] = wire.Start(p)
	}
	_, err = term.Publish(context.Background(), settings)
	t.Must(err)
}

// idleCPU is this whole process's, from soon after each policy's last request.
func idleCPU(t *scope.T, etcd *testserver.Etcd, policies int) float64 {
	const settle, span = 1500 * time.Millisecond, 10 * time.Second
	a := startAgent(t, agent.Config{Etcd: []string{etcd.Addr}, StartTimeout: time.Minute})
	for i := range policies {
		if l, ok := a.Lookup("p" + strconv.Itoa(i)); !ok || !l.Allow() {
			t.Fatalf("policy %d is missing or refused its first request", i)
		}
	}
	used := func() time.Duration {
		var use syscall.Rusage
		t.Must(syscall.Getrusage(syscall.RUSAGE_SELF, &use))
		return time.Duration(use.Utime.Nano() + use.Stime.Nano())
	}
	debug.FreeOSMemory() // or returning the memory of earlier rows would be counted
	time.Sleep(settle)
	before := used()
	time.Sleep(span)
	return 100 * (used() - before).Seconds() / span.Seconds()
}
