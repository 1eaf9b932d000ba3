package redisstore

import (
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"
)

// script is allowance.lua. Its fields are held as command arguments, to be converted only once.
type script struct{ source, hash any }

func newScript(source string) *script { return &script{source, redis.NewScript(source).Hash()} }

// call is one run of the script.
type call struct {
	*redis.StringCmd
	ops []*op
}

// NoRetry stops a cluster client, which ignores MaxRetries, from sending the call again.
func (*call) NoRetry() bool { return true }

func newCall(ctx context.Context, command string, script any, ops []*op) *call {
	args := append(make([]any, 0, len(ops)+4), command, script, len(ops))
	packed := make([]byte, 0, opSize+len(ops))
	var spelt *op // the last that was packed in full
	for _, o := range ops {
		if args = append(args, &o.key); spelt != nil && o.repeats(spelt) {
			packed = append(packed, byte(opRepeat))
		} else {
			packed, spelt = o.appendTo(packed), o
		}
	}
	return &call{redis.NewStringCmd(ctx, append(args, packed)...), ops}
}

// run sends the ops in one round trip, and marks those that were answered.
func (s *Store) run(ctx context.Context, ops []*op) (err error) {
	perCall := len(ops)
	if s.cluster != nil {
		perCall = 1 // a script's keys must share a slot
	}
	var calls, unknown []*call
	for i := 0; i < len(ops); i += perCall {
		calls = append(calls, newCall(ctx, "evalsha", s.script.hash, ops[i:i+perCall]))
	}
	s.send(ctx, calls)
	for i, c := range calls {
		if c.Err() != nil && redis.HasErrorPrefix(c.Err(), "NOSCRIPT") { // it did not run, so it is safe to repeat
			calls[i] = newCall(ctx, "eval", s.script.source, c.ops)
			unknown = append(unknown, calls[i])
		}
	}
	s.send(ctx, unknown)
	for _, c := range calls {
		err = cmp.Or(err, c.Err(), readResults(c.ops, c.Val()))
	}
	return err
}

// send leaves any error in the calls.
func (s *Store) send(ctx context.Context, calls []*call) {
	s.calls.Add(uint64(len(calls)))
	switch len(calls) {
	case 0:
	case 1:
		_ = s.client.Process(ctx, calls[0])
	default:
		pipeline := s.client.Pipeline()
		for _, c := range calls {
			_ = pipeline.Process(ctx, c)
		}
		_, _ = pipeline.Exec(ctx)
	}
}
