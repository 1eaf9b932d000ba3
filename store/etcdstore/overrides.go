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
	// Override is what to put in force. With End, only its By and Why, and what makes its Slot, matter.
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
	key := s.prefix + wire.OverridesDir + change.Override.Slot(change.Policy)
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
	if change.Override.ForKey() && !change.End && revision == 0 {
		err = s.checkRoomForKey(ctx)
	}
	if err != nil || change.End && revision == 0 {
		return nil, err
	}
	return previous, s.commit(ctx, change, key, value, unchanged)
}

// checkRoomForKey is not part of the transaction, so commands that run at once may each take the last place.
func (s *Store) checkRoomForKey(ctx context.Context) error {
	all, err := s.do(ctx, clientv3.OpGet(s.prefix+wire.OverridesDir+wire.KeySlots, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err == nil && all.Get().Count >= wire.MaxKeyOverrides {
		return fmt.Errorf("%d keys are already blocked or pinned, which is the most; end some, or make them exceptions in the policy file", wire.MaxKeyOverrides)
	}
	return err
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

func checkRemarks(by, why string) error {
	if max(len(by), len(why)) > maxRemark {
		return fmt.Errorf("who and why may each take at most %d bytes", maxRemark)
	}
	return nil
}

func (c *Change) value() ([]byte, error) {
	if err := checkRemarks(c.Override.By, c.Override.Why); err != nil {
		return nil, err
	}
	switch o := c.Override; {
	case strings.Contains(c.Policy, "/"):
		return nil, errors.New("that is not a policy's name")
	case c.End:
		return nil, nil
	case !o.Active(time.Now()):
		return nil, errors.New("it has already expired")
	case c.Policy == wire.All && o.Command() != "shadow":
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
	event.Action, event.Text = o.Command(), o.Describe()+"."
	if c.End {
		ended := map[string]string{"pin": "Unpinned", "block": "Unblocked", "shed": "Stopped shedding", "shadow": "Taken out of shadow"}
		event.Action, event.Text = "un"+o.Command(), strings.TrimSpace(ended[o.Command()]+" "+o.Mask)+"."
	} else if event.Action == "shadow" {
		event.Text = "Put in shadow."
	}
	return event
}
