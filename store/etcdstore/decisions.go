package etcdstore

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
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

// SetFileRefused tells operators whether the leader has refused its policy file. That ends with the term.
func (t *Term) SetFileRefused(ctx context.Context, refused bool) error {
	key := t.store.prefix + fileRefusedKey
	op := clientv3.OpDelete(key)
	if refused {
		op = clientv3.OpPut(key, fmt.Sprintf(`{"version":%d}`, policy.Version), clientv3.WithLease(t.lease.id))
	}
	_, err := t.fenced(ctx, op)
	return err
}

// FileRefused returns what the leader last gave SetFileRefused.
func (s *Store) FileRefused(ctx context.Context) (bool, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.prefix+fileRefusedKey))
	return err == nil && response.Get().Count > 0, err
}
