package main

import (
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// overrideRows time what blocks cost the keys that are not blocked, and how soon one is in force.
func overrideRows() []row {
	rows := decisionRows(decision{name: "Limiter core's AllowKey beside 1,000 blocked keys", entrants: []entrant{
		{"flyball", func(t *scope.T) decider { return besideBlocks(t, wire.MaxKeyOverrides) }},
		{"with no block", func(t *scope.T) decider { return besideBlocks(t, 0) }},
	}})
	return append(rows, row{
		name: "Block: from the start of its write until 100 agents refuse the key, slowest of 20", unit: "ms", bound: 100, rounds: few,
		setup: func(*scope.T) []contender { return []contender{{"flyball", slowestBlock}} },
	})
}

func besideBlocks(t *scope.T, blocks int) decider {
	rules := map[keyid.ID]limiter.Rule{}
	for i := range blocks {
		rules[keyid.Of("api", fmt.Sprint("blocked-", i))] = limiter.Rule{}
	}
	keys := userKeys(10_000)
	l, err := limiter.New(limiter.Params{Rule: limiter.Rule{Rate: 1, Burst: 1e12}, MaxKeys: 2 * len(keys), Overrides: keyid.NewMap("api", rules)}, 0)
	t.Must(err)
	i := 0
	return shared(func() bool {
		i++
		return l.AllowKey(keys[i%len(keys)], time.Duration(i))
	})
}

func slowestBlock(t *scope.T) (millis float64) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	etcd := testserver.StartEtcd(t)
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{etcd.Addr}})
	t.Must(err)
	defer store.Close()
	policies, err := policy.Parse("bench", []byte("policies: [{name: api, rate: 1000/s, key: caller, scope: instance}]"))
	t.Must(err)
	limiters := make([]*agent.Limiter, 100)
	for i := range limiters {
		limiters[i] = startAgent(t, agent.Config{Etcd: []string{etcd.Addr}, Policies: policies}).Limiter("api")
	}
	_, err = store.Snapshot(ctx) // as the command does, which also connects
	t.Must(err)
	for _, key := range userKeys(20) {
		time.Sleep(turn) // for the agents' receipts of the last
		block, start := wire.Override{Block: true, Expires: time.Now().Add(time.Hour)}, time.Now()
		block.SetKey("api", key)
		applied := make(chan error, 1)
		go func() { // it goes on to trim the history, for which no agent waits
			_, err := store.Apply(ctx, etcdstore.Change{Policy: "api", Override: block})
			applied <- err
		}()
		for _, l := range limiters {
			for l.Peek(agent.Request{Key: key}).Reason != agent.Blocked {
				t.Must(ctx.Err())
				time.Sleep(50 * time.Microsecond)
			}
		}
		millis = max(millis, time.Since(start).Seconds()*1000)
		t.Must(<-applied)
	}
	return millis
}
