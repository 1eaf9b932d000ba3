package redisstore

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/rate"
)

//go:embed allowance.lua
var allowanceSource string

// opcode and the layouts below are shared with allowance.lua.
type opcode uint8

const (
	opTake     opcode = iota // charge amount if no more than room is taken, and up to extra beside it
	opAdjust                 // add amount, which may be negative
	opGiveBack               // return amount, drawn at usedAt
	opPay                    // add amount, admitted by usedAt, and extra, admitted in the window before
	opRepeat                 // a lone byte that stands for the op before, on the next key
	opRead                   // change nothing
)

const (
	doubleSize = 8
	opSize     = 3 + 12*doubleSize // at most
	resultSize = 5 * doubleSize
)

// op is one change to one Redis key, and its result.
type op struct {
	code     opcode
	key      string
	rule     *rule
	age      time.Duration // of the rule
	oneCount bool          // as in a ledger.Account

	// A key that does not exist starts with this fraction used, and lives for at least keep.
	carried float64
	keep    time.Duration

	amount, room, extra float64
	life                time.Duration // of the advance that extra is for
	usedAt              time.Duration

	part *part                                        // is told the result, if set
	debt *debt                                        // is being paid, if set
	paid func(remaining float64, owed func() float64) // is told what the payment left
	// place, if set, makes it an op of places.lua, of which only the code, the key and the result count.
	place *placeOp

	sent     time.Duration // by the Store's clock
	granted  float64
	usage    rate.Usage // before granted was added, by Redis's clock
	lastRate float64    // of the rule that the key was found under
}

// repeats reports whether o asks the same as an earlier op of its round trip. Their ages need only be
// close, since the wait for the round trip puts each out by as much.
func (o *op) repeats(earlier *op) bool {
	return o.code == earlier.code && o.rule == earlier.rule && o.oneCount == earlier.oneCount &&
		o.carried == earlier.carried && o.keep == earlier.keep &&
		o.amount == earlier.amount && o.room == earlier.room && o.extra == earlier.extra && o.usedAt == earlier.usedAt &&
		(o.age-earlier.age).Abs() < 10*time.Millisecond
}

// groupTakes brings together the takes under each rule, so that they can be packed as repeats.
// Their requests wait side by side, so any order is fair, but none may pass another kind of op.
func groupTakes(ops []*op) {
	for len(ops) > 0 {
		n := slices.IndexFunc(ops, func(o *op) bool { return o.code != opTake || o.place != nil })
		if n < 0 {
			n = len(ops)
		}
		slices.SortFunc(ops[:n], func(a, b *op) int { return cmp.Compare(a.rule.Rate, b.rule.Rate) })
		ops = ops[min(n+1, len(ops)):]
	}
}

// appendTo packs the op. now is about what Redis's clock says.
func (o *op) appendTo(b []byte, now time.Duration) []byte {
	r, usedAt := o.rule, o.usedAt
	var oneCount byte
	if o.oneCount {
		oneCount = 1
	}
	if r.kind == calendarKind && usedAt > 0 {
		left, _ := r.meter.Window(usedAt)
		usedAt += left
	}
	b = appendDoubles(append(b, byte(o.code), r.kind, oneCount),
		r.capacity, r.Rate, micros(r.Window), micros(o.age), o.carried, micros(o.keep), o.amount, o.room, o.extra, micros(usedAt))
	if r.kind == calendarKind {
		nearest, next := r.meter.Ends(now)
		b = appendDoubles(b, micros(nearest), micros(next))
	}
	return b
}

func appendDoubles(b []byte, doubles ...float64) []byte {
	for _, x := range doubles {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
	}
	return b
}

// readResults fills in the ops from the script's reply.
func (s *Store) readResults(ops []*op, reply string) error {
	if ops[0].place != nil {
		return readPlaces(ops, reply)
	}
	if reply == "" {
		// A slot has moved, and a call through its new node overtook this one, whose fate is unknown.
		for _, o := range ops {
			o.usage = rate.Usage{Used: o.rule.capacity, At: s.redisNow()}
		}
		return nil
	}
	if want := len(ops) * resultSize; len(reply) != want {
		return fmt.Errorf("the script's reply has %d bytes, not %d", len(reply), want)
	}
	next := func() float64 {
		bits := binary.LittleEndian.Uint64([]byte(reply[:doubleSize]))
		reply = reply[doubleSize:]
		return math.Float64frombits(bits)
	}
	for _, o := range ops {
		now := fromMicros(next())
		o.granted, o.usage = next(), rate.Usage{Used: next(), Before: next(), At: now}
		o.lastRate = next()
		if o.oneCount {
			o.usage.Rate = o.lastRate
		}
	}
	return nil
}

func micros(d time.Duration) float64      { return float64(d.Microseconds()) }
func fromMicros(us float64) time.Duration { return time.Duration(us) * time.Microsecond }
