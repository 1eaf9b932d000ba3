package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

// Faults begin in order of stage, since the earlier ones need etcd to work.
const (
	onClients = iota
	onData
	onQuota
	onRestore
	onMembers
)

// fault is one way to break one target. A round breaks each target at most once.
type fault struct {
	kind, target string
	stage        int
	begin, end   func()
}

func nothing() {}

func processFaults(name string, number, stage int, p *testserver.Process) []fault {
	target := fmt.Sprint(name, " ", number)
	return []fault{{"kill " + name, target, stage, p.Stop, p.Restart}, {"freeze " + name, target, stage, p.Freeze, p.Thaw}}
}

func networkFaults(name string, number int, r route) []fault {
	target, heal := fmt.Sprint(name, " ", number), func() { r.each((*testserver.Proxy).Heal) }
	return []fault{
		{"disconnect " + name, target, onClients, func() { r.each((*testserver.Proxy).Cut) }, heal},
		{"silence " + name, target, onClients, func() { r.each((*testserver.Proxy).Swallow) }, heal},
	}
}

func (s *site) controllerFaults(i int) []fault {
	c := s.controllers[i]
	stage := onClients
	if s.embedded() {
		stage = onMembers
	}
	return append(processFaults("controller", i, stage, c.Process), networkFaults("controller", i, c.route)...)
}

// bystanderFaults leave etcd and the controllers alone.
func (s *site) bystanderFaults(random *rand.Rand) []fault {
	var everyAgent route
	for _, v := range s.services {
		everyAgent = append(everyAgent, v.route...)
	}
	faults := append(processFaults("Prometheus", 0, onClients, s.prometheus.Process), s.redisFaults(random)...)
	for range 2 {
		v := s.services[random.IntN(agents)]
		faults = append(faults, networkFaults("agent", v.number, v.route)...)
		faults = append(faults, fault{"kill agent", fmt.Sprint("agent ", v.number), onClients, v.crash, v.revive})
	}
	return append(faults, networkFaults("all agents", 0, everyAgent)[random.IntN(2)])
}

func (s *site) etcdFaults(random *rand.Rand) []fault {
	c := s.etcd
	admin := func(do func(context.Context, *clientv3.Client) error) func() { return func() { c.must(do) } }
	faults := []fault{
		{"compact etcd", "history", onData, admin(c.compact), nothing},
		{"delete the prefix", "prefix", onData, admin(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Delete(ctx, prefix, clientv3.WithPrefix())
			return err
		}), nothing},
	}
	for range 3 {
		key, value := garbage(random)
		faults = append(faults, fault{"write garbage", key, onData, admin(func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, prefix+key, value)
			return err
		}), nothing})
	}
	if s.embedded() {
		return append(faults, s.lostDisk(random.IntN(len(s.controllers))))
	}
	faults = append(faults,
		fault{"fill etcd", "disk", onQuota, admin(c.fill), nothing}, // cluster.healthy makes room
		fault{"restore etcd", "disk", onRestore, c.restore, nothing})
	for i, member := range c.members {
		faults = append(faults, processFaults("etcd", i, onMembers, member.Process)...)
	}
	return faults
}

// garbage is mostly close enough to a real value that a careless reader would take a part of it.
func garbage(random *rand.Rand) (key, value string) {
	keys := []string{
		wire.SettingsDir + "whole", wire.SettingsDir + "moving", wire.SettingsDir + "shared", wire.SettingsDir + "stray",
		wire.OverridesDir + "moving", wire.OverridesDir + "*/shadow", wire.LeaderKey, wire.PublishedKey,
		wire.AgentsDir + "stray", wire.DecisionsDir + "moving", wire.HistoryDir + "policy/stray",
		wire.LimitsDir + "whole", wire.LimitsDir + "moving", wire.LimitsDir + "stray",
		wire.FileKey, wire.StancesDir + "stray",
	}
	values := []string{
		"", "null", "\x00\xff\xfe", strings.Repeat("[", 20_000),
		`{"version":1,"policy":{"name":"whole","rate":"7/s"},"rate":7,"bur`,
		`{"version":1,"policy":{"name":"whole","rate":"7/s"},"rate":7,"burst":-1}`,
		`{"version":3,"policy":{"name":"shared","rate":"9999/s"},"rate":9999,"burst":1}`,
		`{"version":1,"policy":{"name":"moving","rate":"50/s","adapt":{"p99":"1s","max_rate":"80/s"}},"rate":9999,"burst":1}`,
		`{"version":2,"rate":7,"burst":-1}`,
		`{"version":1,"pin":"1/s","shadow":true}`,
	}
	return keys[random.IntN(len(keys))], values[random.IntN(len(values))]
}
