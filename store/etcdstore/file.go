package etcdstore

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// File identifies the policy file that the settings came from. The zero value means that is not known.
type File struct {
	// Edition rises each time that another file is published.
	Edition int64  `json:"edition"`
	Digest  uint64 `json:"digest,string"`
	// Origin is the host and path that it was read from.
	Origin string `json:"origin"`
}

// DecodeFile gives the zero File for a value that it cannot read. The leader will replace that.
func DecodeFile(value []byte) File {
	var stored struct {
		Version int `json:"version"`
		File
	}
	if json.Unmarshal(value, &stored) != nil || stored.Version != policy.Version {
		return File{}
	}
	return stored.File
}

// File returns what the leader last gave SetFile.
func (s *Store) File(ctx context.Context) (File, error) {
	response, err := s.do(ctx, clientv3.OpGet(s.prefix+FileKey))
	if err != nil || len(response.Get().Kvs) == 0 {
		return File{}, err
	}
	return DecodeFile(response.Get().Kvs[0].Value), nil
}

// SetFile records which file is published. That outlasts the term.
func (t *Term) SetFile(ctx context.Context, file File) error {
	value, err := policy.Encode(file)
	if err == nil {
		_, err = t.fenced(ctx, clientv3.OpPut(t.store.prefix+FileKey, string(value)))
	}
	return err
}

// Stance is how a controller's policy file stands to the published one.
type Stance struct {
	Differs bool `json:"differs"`
	// MayPublish means that the controller would publish its file, were it to lead.
	MayPublish bool `json:"may_publish"`
}

// Announce keeps a controller's stance in etcd until ctx ends, and returns then.
func (s *Store) Announce(ctx context.Context, id string, stance Stance) {
	_ = s.persist(ctx, "announcing the policy file", func(ctx context.Context, working func()) error {
		lease, err := s.grant(ctx, leaseTTL)
		if err != nil {
			return err
		}
		defer lease.revoke(context.WithoutCancel(ctx))
		if _, err := newHolding(lease).put(ctx, map[string]any{StancesDir + id: stance}); err != nil {
			return err
		}
		working()
		select {
		case <-lease.ctx.Done():
			return context.Cause(lease.ctx)
		case <-ctx.Done():
			return nil
		}
	}) // fails only by being stopped
}

// Stances returns what controllers now Announce, by their ids.
func (s *Store) Stances(ctx context.Context) (map[string]Stance, error) {
	return readAll(ctx, s, StancesDir, func(e Entry) (Stance, error) {
		_, stance, err := DecodeStance(e)
		return stance, err
	})
}

// DecodeStance reads an entry of StancesDir.
func DecodeStance(entry Entry) (id string, stance Stance, err error) {
	var stored struct {
		Version int `json:"version"`
		Stance
	}
	if err = json.Unmarshal(entry.Value, &stored); err == nil && stored.Version != policy.Version {
		err = fmt.Errorf("it has version %d, and this release reads version %d", stored.Version, policy.Version)
	}
	return strings.TrimPrefix(entry.Key, StancesDir), stored.Stance, err
}
