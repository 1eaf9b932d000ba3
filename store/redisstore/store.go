package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"
)

const (
	// version is in every key's name, so that a new layout of values gets new keys.
	version = "v1"
	// maxLanes caps the cluster nodes that have a lane each. Any more share one.
	maxLanes = 4096
)

// Store is a connection to Redis. It is safe for concurrent use. Make one with New.
type Store struct {
	client       redis.UniversalClient
	cluster      *redis.ClusterClient // nil unless client is one
	script       *script
	placesScript *script
	prefix       string
	timeout      time.Duration
	log          *slog.Logger
	id           string // among a policy's members
	receipt      string // the key of its calls' receipts, unless Redis is sharded
	epoch        time.Time

	sharded    atomic.Bool   // a script's keys must share a slot
	numbered   atomic.Uint64 // the latest call's number
	redisEpoch atomic.Int64  // the epoch by Redis's clock, in Unix nanoseconds

	calls, failures atomic.Uint64
	tripped         atomic.Int64 // lanes whose breaker is open

	lane      *lane
	nodes     sync.Map // a cluster node's address to its *lane
	nodeCount atomic.Int64
	mapped    atomic.Bool  // the client has the cluster's map, so finding a key's node takes no I/O
	hurryTo   atomic.Int64 // until then, by the Store's clock, no request waits for any node

	stopped context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex                   // guards ledgers, and orders spawn and Close
	ledgers []weak.Pointer[policyLedger] // weak, so that a removed policy's is freed once its tick ends
}

// New connects to Redis. It fails on a bad Config, but never because Redis is down: it waits up to
// a second, or until ctx ends, and then keeps trying in the background.
func New(ctx context.Context, cfg Config) (*Store, error) {
	if strings.ContainsAny(cfg.Prefix, "{}") {
		return nil, errors.New("redis: braces in the prefix would put every key on one node")
	}
	if cfg.Timeout < 0 {
		return nil, errors.New("redis: the timeout cannot be negative")
	}
	client, err := cfg.connect()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	s := &Store{
		client: client, script: newScript(allowanceSource), placesScript: newScript(placesSource), id: rand.Text(), epoch: time.Now(),
		prefix:  cmp.Or(cfg.Prefix, DefaultPrefix) + version + ":",
		timeout: cmp.Or(cfg.Timeout, DefaultTimeout), log: cmp.Or(cfg.Logger, slog.Default()),
	}
	s.cluster, _ = client.(*redis.ClusterClient)
	s.sharded.Store(s.cluster != nil)
	s.receipt = s.prefix + "{" + s.id + "}"
	s.redisEpoch.Store(s.epoch.UnixNano())
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.lane = &lane{store: s}
	s.warmUp(ctx)
	return s, nil
}

// warmUp connects now, so that the first requests need not do so within their timeout.
func (s *Store) warmUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, max(patience, s.timeout))
	defer cancel()
	rt := &roundTrip{ops: []*op{s.trial(s.prefix)}}
	_, err := s.send(ctx, s.newCalls(rt.ops))
	if err != nil {
		l := s.lane
		l.mu.Lock()
		defer l.mu.Unlock()
		l.flying = rt
		l.tripLocked(down, err)
		l.startLocked()
		return
	}
	s.setClock(rt.ops[0].usage.At)
	if s.cluster != nil {
		// A node that fails here opens its own breaker when it is first needed.
		_ = s.cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error { return node.Ping(ctx).Err() })
	}
}

// Close gives back unspent advances, pays what it owes if Redis answers, and disconnects.
// From then on no Ledger can answer.
func (s *Store) Close() error {
	s.mu.Lock()
	ledgers := s.ledgers
	s.ledgers = nil
	s.mu.Unlock()
	for _, p := range ledgers {
		if l := p.Value(); l != nil {
			l.giveAllBack()
		}
	}
	s.mu.Lock()
	closed := s.stopped.Err() != nil
	s.stop()
	s.mu.Unlock()
	if s.running.Wait(); closed {
		return nil
	}
	return s.client.Close()
}

// spawn runs work that Close waits for, unless Close has begun to wait.
func (s *Store) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped.Err() != nil {
		return false
	}
	s.running.Go(work)
	return true
}

// Stats is how a Store has fared.
type Stats struct {
	// Calls counts the scripts sent to Redis, and Failures the times that a breaker opened.
	Calls, Failures uint64
	// Up is false while the breaker is open for any node.
	Up bool
}

// Stats takes a snapshot.
func (s *Store) Stats() Stats {
	return Stats{Calls: s.calls.Load(), Failures: s.failures.Load(), Up: s.tripped.Load() == 0}
}

// now is monotonic, and means nothing to Redis.
func (s *Store) now() time.Duration { return time.Since(s.epoch) }

// redisNow is about what Redis's clock says, which decides the window that a debt belongs to.
func (s *Store) redisNow() time.Duration { return time.Duration(s.redisEpoch.Load()) + s.now() }

// setClock takes the time in a reply that has just come.
func (s *Store) setClock(redisNow time.Duration) { s.redisEpoch.Store(int64(redisNow - s.now())) }

// policyPrefix escapes the name, so that it can hold neither a separator nor a hash tag.
func (s *Store) policyPrefix(policy string) string { return s.prefix + url.QueryEscape(policy) + ":" }

// laneFor gives each node of a cluster its own lane, so that a sick node holds up only its own keys.
func (s *Store) laneFor(key string) *lane {
	if s.cluster == nil || !s.mapped.Load() {
		return s.lane
	}
	node, err := s.cluster.MasterForKey(s.stopped, key)
	if err != nil {
		return s.lane
	}
	addr := node.Options().Addr
	l, ok := s.nodes.Load(addr)
	if !ok {
		if s.nodeCount.Add(1) > maxLanes {
			return s.lane
		}
		l, _ = s.nodes.LoadOrStore(addr, &lane{store: s})
	}
	return l.(*lane)
}
