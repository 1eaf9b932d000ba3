package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// maxRemark caps who and why, in bytes. Every agent holds them.
const maxRemark = 1000

// errChanged is returned when a Change finds another override than it expected.
var errChanged = errors.New("someone else has just changed the override; look again")

// Change is an operator's command. It and its entry in the history are stored together or not at all.
type Change struct {
	// Policy is a name or, for a shadow, wire.All.
	Policy string
	// Override is what to put in force. With End, only its By and Why, and whether it is a Shadow, matter.
	Override wire.Override
	End      bool
	// Allow, if set, can veto replacing or ending the override that is in force.
	Allow func(current wire.Override) error
}

// Apply makes a change, and returns the override that it replaced or ended, if one was in force.
// Agents obey an override until it expires, and etcd then deletes it.
func (s *Store) Apply(ctx context.Context, change Change) (previous *wire.Override, err error) {
	value, err := change.value()
	if err != nil {
		return nil, fmt.Errorf("override of %q: %w", change.Policy, err)
	}
	key := s.prefix + wire.OverridesDir + change.slot()
	current, err := s.do(ctx, clientv3.OpGet(key))
	if err != nil {
		return nil, err
	}
	var revision int64
	for _, kv := range current.Get().Kvs {
		revision = kv.ModRevision
		if o, err := wire.Decode[wire.Override](kv.Value); err == nil && o.Active(time.Now()) {
			previous = &o
		}
	}
	var unchanged []clientv3.Cmp
	if change.Allow != nil {
		unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(key), "=", revision))
	}
	if previous != nil && change.Allow != nil {
		err = change.Allow(*previous)
	}
	if err != nil || change.End && revision == 0 {
		return nil, err
	}
	return previous, s.commit(ctx, change, key, value, unchanged)
}

func (s *Store) commit(ctx context.Context, change Change, key string, value []byte, conditions []clientv3.Cmp) error {
	record, err := s.recordOp(change.event())
	if err != nil {
		return err
	}
	err = s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		op := clientv3.OpDelete(key)
		if !change.End {
			lease, err := client.Grant(ctx, int64(time.Until(change.Override.Expires).Seconds())+1)
			if err != nil {
				return err
			}
			op = clientv3.OpPut(key, string(value), clientv3.WithLease(lease.ID))
		}
		response, err := client.Txn(ctx).If(conditions...).Then(op, record).Commit()
		if err == nil && !response.Succeeded {
			return errChanged
		}
		return err
	})
	if err == nil {
		s.trim(ctx, wire.OverrideEvent)
	}
	return err
}

func (c *Change) slot() string {
	if c.End && !c.Override.Shadow {
		return wire.PinSlot(c.Policy)
	}
	return c.Override.Slot(c.Policy)
}

func (c *Change) value() ([]byte, error) {
	switch o := c.Override; {
	case max(len(o.By), len(o.Why)) > maxRemark:
		return nil, fmt.Errorf("who and why may each take at most %d bytes", maxRemark)
	case strings.Contains(c.Policy, "/"):
		return nil, errors.New("that is not a policy's name")
	case c.End:
		return nil, nil
	case !o.Active(time.Now()):
		return nil, errors.New("it has already expired")
	case c.Policy == wire.All && !o.Pin.IsZero():
		return nil, errors.New("only a shadow can cover every policy")
	}
	value, err := wire.Encode(c.Override)
	if err != nil {
		return nil, err
	}
	return value, storable[wire.Override](value)
}

func (c *Change) event() wire.Event {
	o := c.Override
	event := wire.Event{Time: time.Now(), Kind: wire.OverrideEvent, Policy: c.Policy, By: o.By, Why: o.Why, Expires: o.Expires}
	switch {
	case c.End && o.Shadow:
		event.Action, event.Text = "unshadow", "Taken out of shadow."
	case c.End:
		event.Action, event.Text = "unpin", "Unpinned."
	case o.Pin.IsZero():
		event.Action, event.Text = "shadow", "Put in shadow."
	default:
		event.Action, event.Text = "pin", fmt.Sprintf("Pinned at %s.", o.Pin)
	}
	return event
}
