package etcdstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Publish makes etcd hold exactly these settings, and returns how many it changed or deleted.
// It compares with what etcd holds now, so calling it on every tick writes nothing while nothing
// changes, and repairs whatever a restore or a stray edit has undone. While a policy stays the
// same, only its limit is written.
//
// A setting that cannot be stored keeps its old value and is named in the error; the rest are
// still published. A policy and its limit always reach agents as one, as do up to 60 changes.
//
// Agents that read only version 1 know nothing of limits. A policy that any such agent in fleet
// uses is written whole with each new limit.
func (t *Term) Publish(ctx context.Context, settings []wire.Setting, fleet ...Agent) (changed int, err error) {
	s := t.store
	current, err := t.fenced(ctx, clientv3.OpGet(s.prefix+wire.ControlDir, clientv3.WithPrefix()))
	if err != nil {
		return 0, err
	}
	stored := map[string]mirror.Entry{}
	for _, kv := range current.Responses[0].GetResponseRange().Kvs {
		entry := s.entry(kv)
		stored[entry.Key] = entry
	}
	changes, refused := s.difference(stored, settings, neededWhole(fleet))
	total := len(changes)
	if string(stored[wire.PublishedKey].Value) != wire.Marker {
		// Last, so that agents never take a part of the settings for the whole.
		changes = append(changes, []clientv3.Op{clientv3.OpPut(s.prefix+wire.PublishedKey, wire.Marker)})
	}
	written, err := t.writeGroups(ctx, changes)
	return min(total, written), cmp.Or(err, refused)
}

// neededWhole names the policies in use by an agent that cannot read a limit on its own.
func neededWhole(agents []Agent) map[string]bool {
	names := map[string]bool{}
	for _, agent := range agents {
		if agent.Receipt.Revision > 0 && !agent.Receipt.ReadsLimits {
			for name := range agent.Report.Loads {
				names[name] = true
			}
		}
	}
	return names
}

// difference gives the operations that turn stored into settings, in one group for each policy.
func (s *Store) difference(stored map[string]mirror.Entry, settings []wire.Setting, whole map[string]bool) (changes [][]clientv3.Op, refused error) {
	unwanted := map[string]bool{}
	for key := range stored {
		for _, dir := range []string{wire.SettingsDir, wire.LimitsDir} {
			if name, found := strings.CutPrefix(key, dir); found {
				unwanted[name] = true
			}
		}
	}
	for i := range settings {
		name := settings[i].Policy.Name
		delete(unwanted, name)
		ops, err := s.update(&settings[i], stored[wire.SettingsDir+name], stored[wire.LimitsDir+name], whole[name])
		if err != nil {
			refused = errors.Join(refused, fmt.Errorf("setting of %q: %w", name, err))
		} else if len(ops) > 0 {
			changes = append(changes, ops)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unwanted)) {
		changes = append(changes, []clientv3.Op{clientv3.OpDelete(s.prefix + wire.SettingsDir + name), clientv3.OpDelete(s.prefix + wire.LimitsDir + name)})
	}
	return changes, refused
}

// update gives the writes that one policy needs, given its two entries.
func (s *Store) update(want *wire.Setting, setting, limit mirror.Entry, whole bool) (ops []clientv3.Op, err error) {
	if _, err := wire.Join(&want.Policy, want.Limit()); err != nil {
		return nil, err
	}
	if whole || !holdsPolicy(setting.Value, &want.Policy) {
		value, err := wire.Encode(withFirstCensus(*want))
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(value, setting.Value) {
			if err := storable[wire.Setting](value); err != nil {
				return nil, err
			}
			ops = append(ops, clientv3.OpPut(s.prefix+wire.SettingsDir+want.Policy.Name, string(value)))
		}
	}
	value, err := wire.Encode(want.Limit())
	if err != nil {
		return nil, err
	}
	if len(ops) > 0 || limit.Revision < setting.Revision || !bytes.Equal(value, limit.Value) {
		ops = append(ops, clientv3.OpPut(s.prefix+wire.LimitsDir+want.Policy.Name, string(value)))
	}
	return ops, nil
}

// holdsPolicy reports whether value is a good setting of p, with whatever limit. That is much
// quicker to tell than the value is to decode and validate.
func holdsPolicy(value []byte, p *policy.Policy) bool {
	var limit wire.Limit
	if json.Unmarshal(value, &limit) != nil {
		return false
	}
	setting, err := wire.Join(p, limit)
	if err != nil {
		return false
	}
	expected, err := wire.Encode(setting)
	return err == nil && bytes.Equal(expected, value)
}

// withFirstCensus keeps only the census of version 1, whose readers refuse any other field.
// The limit that is written beside the setting has it all.
func withFirstCensus(s wire.Setting) wire.Setting {
	s.Census = wire.Census{Agents: s.Census.Agents, Demand: s.Census.Demand, Revision: s.Census.Revision}
	return s
}
