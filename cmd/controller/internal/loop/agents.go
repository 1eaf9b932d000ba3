package loop

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// AgentStatus describes one agent.
type AgentStatus struct {
	ID string `json:"id"`
	// Revision is etcd's when the agent last applied a change to a policy or an override.
	Revision int64 `json:"revision"`
	// Current means that it holds the policies and overrides that etcd does.
	Current bool `json:"current"`
	// Lost means that it left etcd in the last few minutes without being closed. Nothing else is known of it.
	Lost bool `json:"lost,omitzero"`
	// RedisDown means that its Redis is not answering it.
	RedisDown bool `json:"redis_down,omitzero"`
	// Policies counts those that its service uses, and Load is the sum over them.
	Policies int       `json:"policies"`
	Load     wire.Load `json:"load"`
	// Loads and Guards are by policy name, and may not be changed.
	Loads  map[string]wire.Load  `json:"-"`
	Guards map[string]wire.Guard `json:"-"`
}

func agentStatuses(agents []etcdstore.Agent, lost []string, control *wire.Snapshot) []AgentStatus {
	all := make([]AgentStatus, len(agents))
	for i, agent := range agents {
		receipt := agent.Receipt
		all[i] = AgentStatus{
			ID: agent.ID, Revision: receipt.Revision, Current: receipt.Revision > 0 && receipt.Digest == control.Digest,
			Policies: len(agent.Report.Loads), Loads: make(map[string]wire.Load, len(agent.Report.Loads)), Guards: agent.Guards.ByPolicy,
			RedisDown: receipt.RedisDown,
		}
		for name, reported := range agent.Report.Loads {
			load := reported.Shown()
			all[i].Loads[name] = load
			all[i].Load = all[i].Load.Plus(load)
		}
	}
	for _, id := range lost {
		all = append(all, AgentStatus{ID: id, Lost: true})
	}
	return all
}

// AwaitAgents waits until every agent is Current or Lost, or the time is up. It needs only etcd.
// An agent that drops out before it is Current stays in the list, since it may still be serving.
func AwaitAgents(ctx context.Context, store *etcdstore.Store, wait time.Duration) (all []AgentStatus, err error) {
	seen := map[string]AgentStatus{}
	err = Poll(ctx, wait, func() (bool, error) {
		control, err := store.Snapshot(ctx)
		if err != nil {
			return false, err
		}
		agents, lost, err := store.ReadFleet(ctx)
		for _, agent := range agentStatuses(agents, lost, control) {
			seen[agent.ID] = agent
		}
		all = slices.SortedFunc(maps.Values(seen), func(a, b AgentStatus) int { return cmp.Compare(a.ID, b.ID) })
		return len(Behind(all)) == 0, err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Poll calls look, less and less often, until it is done or fails, the time is up or ctx ends.
func Poll(ctx context.Context, wait time.Duration, look func() (done bool, err error)) error {
	for end, pause := time.Now().Add(wait), 10*time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		done, err := look()
		if done || err != nil || !time.Now().Before(end) || !await(ctx, time.After(min(pause, time.Until(end)))) {
			return err
		}
	}
}

// Behind names the live agents that are not Current.
func Behind(agents []AgentStatus) []string {
	return named(agents, func(a *AgentStatus) bool { return !a.Current && !a.Lost })
}

// Lost names the agents that are Lost.
func Lost(agents []AgentStatus) []string {
	return named(agents, func(a *AgentStatus) bool { return a.Lost })
}

// WithoutRedis names the agents whose Redis is down.
func WithoutRedis(agents []AgentStatus) []string {
	return named(agents, func(a *AgentStatus) bool { return a.RedisDown })
}

func named(agents []AgentStatus, wanted func(*AgentStatus) bool) (ids []string) {
	for i := range agents {
		if wanted(&agents[i]) {
			ids = append(ids, agents[i].ID)
		}
	}
	return ids
}

// mostRefused merges the agents' lists, by policy name. Keys that look alike when masked count as one.
func mostRefused(agents []etcdstore.Agent) map[string][]wire.RefusedKey {
	rates := map[string]map[string]float64{}
	for _, agent := range agents {
		for name, keys := range agent.Receipt.Refused {
			if rates[name] == nil {
				rates[name] = map[string]float64{}
			}
			for _, k := range keys {
				rates[name][k.Key] += k.Rate
			}
		}
	}
	top := make(map[string][]wire.RefusedKey, len(rates))
	for name, byKey := range rates {
		keys := slices.SortedFunc(maps.Keys(byKey), func(a, b string) int {
			return cmp.Or(cmp.Compare(byKey[b], byKey[a]), cmp.Compare(a, b))
		})
		for _, key := range keys[:min(len(keys), wire.MaxRefusedKeys)] {
			top[name] = append(top[name], wire.RefusedKey{Key: key, Rate: byKey[key]})
		}
	}
	return top
}
