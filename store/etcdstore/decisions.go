package etcdstore

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// DecisionsDir holds the leader's account of each setting, by policy name. It is for operators,
// and lies outside ControlDir so that agents are never woken by it.
const DecisionsDir = "decisions/"

// Explain stores decisions by policy name, and deletes those whose value is nil.
func (t *Term) Explain(ctx context.Context, changes map[string][]byte) error {
	ops := make([]clientv3.Op, 0, len(changes))
	for name, value := range changes {
		if key := t.store.prefix + DecisionsDir + name; value == nil {
			ops = append(ops, clientv3.OpDelete(key))
		} else {
			ops = append(ops, clientv3.OpPut(key, string(value)))
		}
	}
	for len(ops) > 0 {
		n := fitting(ops)
		if _, err := t.fenced(ctx, ops[:n]...); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

// Decisions returns what Explain stored.
func (s *Store) Decisions(ctx context.Context) (map[string][]byte, error) {
	return readAll(ctx, s, DecisionsDir, func(e Entry) ([]byte, error) { return e.Value, nil })
}
