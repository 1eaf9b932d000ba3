package redisstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/rate"
)

// value is what a key holds, little-endian, as allowance.lua writes it. Times are in microseconds.
type value struct {
	Kind                   uint8
	Capacity, Rate, Window float64
	Used, Before, At       float64 // a calendar has its window's end in place of Before
	Expires                float64
}

func decodeValue(stored []byte) (v value, err error) {
	n, err := binary.Decode(stored, binary.LittleEndian, &v)
	if err != nil || n != len(stored) || v.Kind > calendarKind || v.rule().Algorithm.Windowed() && v.rule().Window <= 0 {
		return v, errors.New("its value is not an allowance")
	}
	return v, nil
}

func (v *value) rule() rate.Rule {
	algorithm := rate.FixedWindow
	if v.Kind != calendarKind {
		algorithm = algorithms()[v.Kind]
	}
	return rate.Rule{Algorithm: algorithm, Rate: v.Rate, Burst: v.Capacity, Window: fromMicros(v.Window)}
}

func (v *value) left(now time.Duration) (remaining float64, reset time.Duration) {
	if v.Kind != calendarKind {
		meter := rate.NewMeter(v.rule(), 0)
		left := meter.Judge(rate.Usage{Used: v.Used, Before: v.Before, At: fromMicros(v.At)}, rate.Charge{}, now)
		return left.Remaining, left.Reset
	}
	if ends := fromMicros(v.Before); now < ends {
		return max(0, v.Capacity-v.Used), ends - now
	}
	return v.Capacity, 0
}

// Record is how one shard of an allowance stands, under the rule that it was last charged by.
type Record struct {
	// Name is the Redis key.
	Name string
	Rule rate.Rule
	// Remaining leaves out the agents' advances.
	Remaining float64
	// Reset is the time until it is whole again.
	Reset time.Duration
}

// Inspect returns a record for each shard that Redis holds: none if the allowance is unused.
func (s *Store) Inspect(ctx context.Context, policy string, key ledger.KeyHash) ([]Record, error) {
	now, err := s.client.Time(ctx).Result()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	var records []Record
	err = s.eachShard(ctx, policy, key, func(name string, v value) error {
		remaining, reset := v.left(max(fromMicros(v.At), time.Duration(now.UnixNano())))
		records = append(records, Record{name, v.rule(), remaining, reset})
		return nil
	})
	return records, err
}

// Reset makes an allowance whole, and reports whether Redis held it. Agents notice within a second.
func (s *Store) Reset(ctx context.Context, policy string, key ledger.KeyHash) (found bool, err error) {
	err = s.eachShard(ctx, policy, key, func(name string, v value) error {
		// Deleting the key would let an agent fill it in again from its own count.
		found, v.Used, v.Before = true, 0, 0
		stored, err := binary.Append(nil, binary.LittleEndian, &v)
		if err != nil {
			return err
		}
		return s.client.SetXX(ctx, name, stored, redis.KeepTTL).Err()
	})
	return found, err
}

// InUse reports whether an agent has used the policy and is still running, or was a minute ago.
func (s *Store) InUse(ctx context.Context, policy string) (bool, error) {
	members, err := s.client.ZCard(ctx, s.policyPrefix(policy)+membersName).Result()
	if err != nil {
		return false, fmt.Errorf("redis: %w", err)
	}
	return members > 0, nil
}

func (s *Store) eachShard(ctx context.Context, policyName string, key ledger.KeyHash, visit func(string, value) error) error {
	for shard := range caps.Shards {
		name := keyName(s.policyPrefix(policyName), key, shard)
		stored, err := s.client.Get(ctx, name).Bytes()
		if errors.Is(err, redis.Nil) {
			continue
		}
		var v value
		if err == nil {
			v, err = decodeValue(stored)
		}
		if err == nil {
			err = visit(name, v)
		}
		if err != nil {
			return fmt.Errorf("redis: key %s: %w", name, err)
		}
	}
	return nil
}
