package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	deliveryWrites  = 100 // in a round
	deliveryWarmups = 5
	deliveryPolicy  = "checkout"
	deliveryKey     = etcdstore.DefaultPrefix + wire.SettingsDir + deliveryPolicy
)

// deliveryRows time a setting from the start of its write to etcd until the last of a fleet has it.
// The agents decode it, swap their limiters and keep their leases alive; the bare watchers only
// note that an event came. Each has a connection of its own, and all share this process.
func deliveryRows() []row {
	var rows []row
	for _, fleet := range []struct {
		size   int
		bound  float64
		rounds func(int) int
	}{{100, 10, few}, {1000, 50, once}} {
		rows = append(rows, row{
			name: fmt.Sprintf("Delivery: etcd write to the last of %s, p99 (the peer applies nothing)", count(fleet.size, "agent", "agents")),
			unit: "ms", ratio: 1.25, bound: fleet.bound, rounds: fleet.rounds,
			setup: func(t *scope.T) []contender {
				etcd := testserver.StartEtcd(t)
				writer := etcd.Client()
				lead(t, etcd)
				with := func(join func(*scope.T, *testserver.Etcd) follower) func(*scope.T) float64 {
					return func(t *scope.T) float64 {
						followers := make([]follower, fleet.size)
						for i := range followers {
							followers[i] = join(t, etcd)
						}
						return deliveryP99(t, writer, followers)
					}
				}
				return []contender{{"flyball", with(joinAsAgent)}, {"bare clientv3 watch", with(joinAsBareWatch)}}
			},
		})
	}
	return rows
}

// follower reports whether it has the setting with this rate, written at this revision.
type follower func(rate float64, revision int64) bool

func deliverySetting(rate float64) wire.Setting {
	p := policy.Policy{
		Name: deliveryPolicy, Rate: policy.Rate{Count: 500, Period: time.Second}, Scope: policy.Instance,
		Adapt: &policy.Adapt{P99: policy.Duration(200 * time.Millisecond)},
	}
	setting := wire.Start(p)
	setting.SetRate(rate)
	return setting
}

// lead stands in for a controller, so that the agents find what they would in production.
func lead(t *scope.T, etcd *testserver.Etcd) {
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{etcd.Addr}})
	t.Must(err)
	t.Cleanup(store.Close)
	term, err := store.Campaign(context.Background(), "bench")
	t.Must(err)
	_, err = term.Publish(context.Background(), []wire.Setting{deliverySetting(500)})
	t.Must(err)
}

func joinAsAgent(t *scope.T, etcd *testserver.Etcd) follower {
	l := startAgent(t, agent.Config{Etcd: []string{etcd.Addr}}).Limiter(deliveryPolicy)
	return func(rate float64, _ int64) bool { return handle.Params(l).Rule.Rate == rate }
}

func joinAsBareWatch(t *scope.T, etcd *testserver.Etcd) follower {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Addr}, Logger: zap.NewNop()})
	t.Must(err)
	t.Cleanup(func() { client.Close() })
	events := client.Watch(context.Background(), etcdstore.DefaultPrefix+wire.ControlDir, clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-events
	var latest atomic.Int64
	go func() {
		for response := range events {
			for _, event := range response.Events {
				latest.Store(event.Kv.ModRevision)
			}
		}
	}()
	return func(_ float64, revision int64) bool { return latest.Load() >= revision }
}

func deliveryP99(t *scope.T, writer *clientv3.Client, followers []follower) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// One collection here marks the heaps and stacks of the whole fleet, and would be the p99 of
	// either contender. No real agent waits for that, so both collect between writes instead.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var millis []float64
	for i := range deliveryWarmups + deliveryWrites {
		if i%10 == 0 {
			runtime.GC()
		}
		time.Sleep(5 * time.Millisecond)
		rate := float64(1000 + i)
		value, err := wire.Encode(deliverySetting(rate))
		t.Must(err)
		start := time.Now()
		written, err := writer.Put(ctx, deliveryKey, string(value))
		t.Must(err)
		for _, has := range followers {
			for !has(rate, written.Header.Revision) {
				t.Must(ctx.Err())
				time.Sleep(50 * time.Microsecond)
			}
		}
		millis = append(millis, time.Since(start).Seconds()*1000)
	}
	return quantile(0.99, millis[deliveryWarmups:])
}
