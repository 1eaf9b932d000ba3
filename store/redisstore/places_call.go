package redisstore

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/redis/go-redis/v9"
)

//go:embed places.lua
var placesSource string

// holderSize is how much of a Store's ID places.lua keeps: 60 random bits.
const holderSize = 12

// placeCalls makes one call of places.lua for each key whose places the ops are about, and returns the other ops.
func placeCalls(ops []*op) (calls []*call, others []*op) {
	var byKey map[string]*call
	others = ops
	for i, o := range ops {
		switch {
		case o.place == nil && calls != nil:
			others = append(others, o)
			continue
		case o.place == nil:
			continue
		case calls == nil:
			byKey, others = map[string]*call{}, ops[:i:i]
		}
		if byKey[o.key] == nil {
			byKey[o.key] = &call{}
			calls = append(calls, byKey[o.key])
		}
		byKey[o.key].ops = append(byKey[o.key].ops, o)
	}
	return calls, others
}

// preparePlaces makes the command for one try. It needs no receipt: each try has a number of its own,
// and undoes whatever an earlier one took.
func (s *Store) preparePlaces(ctx context.Context, c *call) {
	var limits []byte
	var hasPosted bool
	for _, o := range c.ops {
		hasPosted = hasPosted || o.place.limit == 0 && !o.place.tried
		o.place.tried = true
		if o.place.limit > 0 {
			limits = binary.LittleEndian.AppendUint32(limits, uint32(o.place.limit))
		}
	}
	command, script, first := "evalsha", s.placesScript.hash, c.ops[0]
	if c.withSource {
		command, script = "eval", s.placesScript.source
	}
	c.StringCmd = redis.NewStringCmd(ctx, command, script, 1, first.key,
		s.id[:holderSize], s.numbered.Add(1), first.place.book.tell(first.place.key, hasPosted), placeLife.Milliseconds(), limits)
}

// readPlaces fills in the ops from the reply of places.lua.
func readPlaces(ops []*op, reply string) error {
	at := doubleSize
	for _, o := range ops {
		wants := min(1, o.place.limit)
		if at+wants > len(reply) {
			return fmt.Errorf("the script's reply has only %d bytes", len(reply))
		}
		o.usage.At = fromMicros(math.Float64frombits(binary.LittleEndian.Uint64([]byte(reply[:doubleSize]))))
		if wants > 0 {
			o.granted = float64(reply[at])
		}
		at += wants
	}
	return nil
}
