package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// ReadPolicy returns a published policy, whose exceptions' keys must not be shown.
func ReadPolicy(ctx context.Context, store *etcdstore.Store, name string) (policy.Policy, error) {
	snapshot, err := store.Snapshot(ctx)
	if err != nil {
		return policy.Policy{}, err
	}
	if setting, ok := snapshot.Settings[name]; ok {
		return setting.Policy, nil
	}
	return policy.Policy{}, unknownPolicy(name, slices.Sorted(maps.Keys(snapshot.Settings)))
}

// Policy finds one by name.
func (s *Status) Policy(name string) (PolicyStatus, error) {
	var names []string
	for _, p := range s.Policies {
		names = append(names, p.Name)
		if p.Name == name {
			return p, nil
		}
	}
	return PolicyStatus{}, unknownPolicy(name, names)
}

func unknownPolicy(name string, names []string) error {
	const mostListed = 20
	hint := strictyaml.Suggest(name, names...)
	if len(names) == 0 {
		hint = "no controller has published any under this --etcd.prefix"
	} else if len(names) > mostListed && !strings.HasSuffix(hint, "?") {
		hint = "`controller status` lists them"
	}
	return fmt.Errorf("unknown policy %s: %s", strictyaml.Quote(name), hint)
}

// ReadHistory is Controller.History from etcd alone. A name that neither it nor the settings have is an error.
func ReadHistory(ctx context.Context, store *etcdstore.Store, name string, limit int) ([]wire.Event, error) {
	events, err := store.History(ctx)
	if err == nil && name != "" && !slices.ContainsFunc(events, func(e wire.Event) bool { return e.Policy == name }) {
		_, err = ReadPolicy(ctx, store, name)
	}
	return latest(events, name, limit), err
}
