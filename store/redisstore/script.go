package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// maxCall ops keep one script from holding Redis up for more than a fraction of a millisecond.
	maxCall = 128
	// A receipt must last until its call is sent again. These are in milliseconds. The short life
	// is for a sharded Redis, where there is a receipt for every key in use.
	longReceipt, shortReceipt = "3600000", "10000"
)

// script is allowance.lua. Its fields are held as command arguments, to be converted only once.
type script struct{ source, hash any }

func newScript(source string) *script { return &script{source, redis.NewScript(source).Hash()} }

// call is one run of the script. It is safe to send again: a call that changes anything leaves its
// number and its reply in a receipt, and the script answers from that.
type call struct {
	ops         []*op
	number      uint64
	receipt     string // the Redis key, or empty for none
	receiptLife string
	withSource  bool // Redis does not have the script
	*redis.StringCmd
}

// NoRetry stops a cluster client, which ignores MaxRetries, from trying again while requests wait.
func (*call) NoRetry() bool { return true }

// newCalls divides ops among calls.
func (s *Store) newCalls(ops []*op) []*call {
	calls, ops := placeCalls(ops)
	return append(calls, s.allowanceCalls(ops)...)
}

// allowanceCalls each have a receipt of their own.
func (s *Store) allowanceCalls(ops []*op) (calls []*call) {
	if !s.sharded.Load() {
		for chunk := range slices.Chunk(ops, maxCall) {
			receipt := s.receipt
			if len(calls) > 0 {
				receipt += ":" + strconv.Itoa(len(calls))
			}
			calls = append(calls, &call{ops: chunk, number: s.numbered.Add(1), receipt: receipt, receiptLife: longReceipt})
		}
		return calls
	}
	// A script's keys must share a slot.
	latest := map[string]*call{}
	for _, o := range ops {
		c := latest[o.key]
		if c == nil || len(c.ops) == maxCall {
			receipt := s.beside(o.key) + ":" + s.id
			if c != nil {
				receipt += ":" + strconv.Itoa(len(calls))
			}
			c = &call{number: s.numbered.Add(1), receipt: receipt, receiptLife: shortReceipt}
			calls, latest[o.key] = append(calls, c), c
		}
		c.ops = append(c.ops, o)
		if o.code == opPay {
			c.receiptLife = longReceipt
		}
	}
	return calls
}

// beside names a key in the same slot as another, which no allowance has.
func (s *Store) beside(key string) string {
	if strings.Contains(key, "{") {
		return key
	}
	return s.prefix + "{" + key + "}"
}

// prepare makes the command for one try.
func (c *call) prepare(ctx context.Context, script *script, redisNow time.Duration) {
	args := append(make([]any, 0, len(c.ops)+7), "evalsha", script.hash, len(c.ops))
	if c.withSource {
		args[0], args[1] = "eval", script.source
	}
	packed := make([]byte, 0, opSize+len(c.ops))
	var spelt *op // the last that was packed in full
	for _, o := range c.ops {
		args = append(args, &o.key)
		if spelt != nil && o.repeats(spelt) {
			packed = append(packed, byte(opRepeat))
		} else {
			packed, spelt = o.appendTo(packed, redisNow), o
		}
	}
	if c.receipt == "" {
		args = append(args, packed)
	} else {
		args[2] = len(c.ops) + 1
		args = append(args, &c.receipt, packed, &c.number, &c.receiptLife)
	}
	c.StringCmd = redis.NewStringCmd(ctx, args...)
}

// send makes one round trip, or more if Redis asks for the calls in another form. It fills in
// the ops that were answered, and returns the calls that were not.
func (s *Store) send(ctx context.Context, calls []*call) (unanswered []*call, err error) {
	if s.cluster != nil && !s.mapped.Load() {
		if _, err := s.cluster.MasterForKey(ctx, s.prefix); err != nil {
			return calls, err
		}
		s.mapped.Store(true) // even if one node is down, the others can be used
	}
	for len(calls) > 0 {
		s.process(ctx, calls)
		var again []*call
		for _, c := range calls {
			failure := c.Err()
			if failure == nil {
				failure = s.readResults(c.ops, c.Val())
			}
			if failure == nil {
				continue
			}
			if amended := s.amend(c, failure); amended != nil {
				again = append(again, amended...)
			} else {
				unanswered, err = append(unanswered, c), cmp.Or(err, s.explain(failure))
			}
		}
		calls = again
	}
	return unanswered, err
}

// amend restates a call that Redis would not run as it was, or returns nil.
func (s *Store) amend(c *call, failure error) []*call {
	switch {
	case redis.HasErrorPrefix(failure, "NOSCRIPT") && !c.withSource:
		c.withSource = true
		return []*call{c}
	case redis.HasErrorPrefix(failure, "CROSSSLOT") && strings.HasPrefix(c.receipt, s.receipt):
		s.sharded.Store(true) // behind a proxy that passes for one server
		return s.newCalls(c.ops)
	case redis.HasErrorPrefix(failure, "TRYAGAIN") && c.receipt != "":
		c.receipt = "" // while a slot moves, a script may have only one of its keys
		return []*call{c}
	}
	return nil
}

var errNeedsCluster = errors.New("this Redis is a cluster: add ?cluster=true to its URL")

func (s *Store) explain(failure error) error {
	if s.cluster == nil && redis.HasErrorPrefix(failure, "MOVED") {
		return fmt.Errorf("%w (%w)", errNeedsCluster, failure)
	}
	return failure
}

// process leaves any error in the calls.
func (s *Store) process(ctx context.Context, calls []*call) {
	s.calls.Add(uint64(len(calls)))
	now := s.redisNow()
	for _, c := range calls {
		if c.ops[0].place != nil {
			s.preparePlaces(ctx, c)
		} else {
			c.prepare(ctx, s.script, now)
		}
	}
	if len(calls) == 1 {
		_ = s.client.Process(ctx, calls[0])
		return
	}
	pipeline := s.client.Pipeline()
	for _, c := range calls {
		_ = pipeline.Process(ctx, c)
	}
	_, _ = pipeline.Exec(ctx)
}
