package etcdstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/policy"
)

// MaxEvents is how many events of each Kind the history keeps, so that no kind crowds out another.
const MaxEvents = 1000

// Kind sorts the history's events.
type Kind string

// The kinds.
const (
	OverrideEvent Kind = "override"
	PolicyEvent   Kind = "policy"
	DecisionEvent Kind = "decision"
)

// Event is one entry in the history. Each is a key of its own, which compaction leaves alone.
type Event struct {
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Policy is a name, or policy.All.
	Policy string `json:"policy"`
	// Action is pin, unpin, shadow or unshadow; added, changed or removed; or a decision's reason.
	Action  string    `json:"action"`
	Text    string    `json:"text"`
	By      string    `json:"by,omitzero"`
	Why     string    `json:"why,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Revision is the one at which etcd stored the event. It is set on reading.
	Revision int64 `json:"revision,omitzero"`
}

// DecodeEvent reads an entry of HistoryDir.
func DecodeEvent(entry Entry) (Event, error) {
	var stored struct {
		Version int `json:"version"`
		Event
	}
	if err := json.Unmarshal(entry.Value, &stored); err != nil {
		return Event{}, fmt.Errorf("invalid event: %w", err)
	}
	if stored.Version != policy.Version {
		return Event{}, fmt.Errorf("the event has version %d, and this release reads version %d", stored.Version, policy.Version)
	}
	stored.Revision = entry.Revision
	return stored.Event, nil
}

// SortEvents puts the oldest first. It goes by revision, since the writers' clocks may differ.
func SortEvents(events []Event) {
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Kind, b.Kind))
	})
}

// History returns every event that is kept, oldest first.
func (s *Store) History(ctx context.Context) ([]Event, error) {
	byKey, err := readAll(ctx, s, HistoryDir, DecodeEvent)
	events := slices.Collect(maps.Values(byKey))
	SortEvents(events)
	return events, err
}

// Record adds events to the history, and returns how many of them it stored.
func (t *Term) Record(ctx context.Context, events []Event) (stored int, err error) {
	ops, kinds := make([]clientv3.Op, len(events)), map[Kind]bool{}
	for i, event := range events {
		if ops[i], err = t.store.recordOp(event); err != nil {
			return 0, err
		}
		kinds[event.Kind] = true
	}
	for stored < len(ops) && err == nil {
		n := fitting(ops[stored:])
		if _, err = t.fenced(ctx, ops[stored:stored+n]...); err == nil {
			stored += n
		}
	}
	for kind := range kinds {
		t.store.trim(ctx, kind)
	}
	return stored, err
}

func (s *Store) eventsDir(kind Kind) string { return s.prefix + HistoryDir + string(kind) + "/" }

func (s *Store) recordOp(event Event) (clientv3.Op, error) {
	event.Time = event.Time.UTC()
	value, err := policy.Encode(event)
	key := s.eventsDir(event.Kind) + event.Time.Format("20060102T150405.000Z-") + rand.Text()[:8]
	return clientv3.OpPut(key, string(value)), err
}

// trim deletes the oldest events past MaxEvents. If it fails, the next write makes up for that.
func (s *Store) trim(ctx context.Context, kind Kind) {
	dir := s.eventsDir(kind)
	err := s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		all, err := client.Get(ctx, dir, clientv3.WithPrefix(), clientv3.WithCountOnly())
		if err != nil || all.Count <= MaxEvents {
			return err
		}
		oldest, err := client.Get(ctx, dir, clientv3.WithPrefix(), clientv3.WithKeysOnly(),
			clientv3.WithRev(all.Header.Revision), clientv3.WithLimit(all.Count-MaxEvents))
		if err != nil || len(oldest.Kvs) == 0 {
			return err
		}
		_, err = client.Delete(ctx, dir, clientv3.WithRange(string(oldest.Kvs[len(oldest.Kvs)-1].Key)+"\x00"))
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("could not trim the history", "err", err)
	}
}
