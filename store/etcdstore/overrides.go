package etcdstore

import (
	"context"
	"fmt"
	"maps"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// PutOverride replaces a policy's override. Agents obey it until it expires, and etcd then deletes it.
func (s *Store) PutOverride(ctx context.Context, name string, override policy.Override) error {
	left := time.Until(override.Expires)
	if left <= 0 {
		return fmt.Errorf("override of %q has already expired", name)
	}
	value, err := policy.Encode(override)
	if err == nil {
		err = storable(value, policy.DecodeOverride)
	}
	if err != nil {
		return fmt.Errorf("override of %q: %w", name, err)
	}
	return s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		lease, err := client.Grant(ctx, int64(left.Seconds())+1)
		if err != nil {
			return err
		}
		_, err = client.Put(ctx, s.prefix+OverridesDir+name, string(value), clientv3.WithLease(lease.ID))
		return err
	})
}

// DeleteOverride ends a policy's override, and reports whether there was one.
func (s *Store) DeleteOverride(ctx context.Context, name string) (existed bool, err error) {
	response, err := s.do(ctx, clientv3.OpDelete(s.prefix+OverridesDir+name))
	return err == nil && response.Del().Deleted > 0, err
}

// Overrides returns the overrides in force, by policy name.
// A value that does not decode is logged and left out.
func (s *Store) Overrides(ctx context.Context) (map[string]policy.Override, error) {
	overrides, err := readAll(ctx, s, OverridesDir, func(e Entry) (policy.Override, error) { return policy.DecodeOverride(e.Value) })
	now := time.Now()
	maps.DeleteFunc(overrides, func(_ string, o policy.Override) bool { return !o.Active(now) })
	return overrides, err
}
