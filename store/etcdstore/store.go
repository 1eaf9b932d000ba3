package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/internal/wire"
)

const (
	// callTimeout bounds one exchange with etcd, including a connection and a login.
	callTimeout = 5 * time.Second
	// retryAfter is the mean pause between attempts of the loops that never give up.
	retryAfter = 500 * time.Millisecond
)

var errClosed = errors.New("the store is closed")

// Store is a connection to etcd. It is safe for concurrent use.
type Store struct {
	config Config
	prefix string
	log    *slog.Logger
	ctx    context.Context // ends with Close
	cancel context.CancelFunc

	login *login
	// cause is gRPC's account of the last failed call, which the client reduces to "deadline exceeded".
	cause atomic.Value

	toldOfLongLease atomic.Bool

	mu     sync.Mutex
	client *clientv3.Client // nil until needed
}

// New checks the configuration and its files. It does not connect, so it neither waits nor fails
// when etcd is down.
func New(config Config) (*Store, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	s := &Store{
		config: config,
		prefix: strings.TrimSuffix(cmp.Or(config.Prefix, DefaultPrefix), "/") + "/",
		log:    cmp.Or(config.Logger, slog.Default()),
	}
	s.login = &login{config: &s.config, busy: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// ErrUnused is CheckInUse's verdict.
var ErrUnused = errors.New("no controller or agent uses the prefix")

// Close ends the connection and everything that uses it. Resign a Term and close a Registration
// first, or their keys stay until their leases lapse.
func (s *Store) Close() {
	s.cancel()
	s.mu.Lock()
	client := s.client
	s.mu.Unlock()
	s.disconnect(client)
}

// CheckInUse fails if no controller has published under the prefix and no agent is connected to it,
// which is how a mistyped prefix looks. Overrides and history do not count: a mistake can leave those.
func (s *Store) CheckInUse(ctx context.Context) error {
	for _, start := range []string{wire.PublishedKey, wire.SettingsDir, wire.LeaderKey, wire.AgentsDir} {
		response, err := s.do(ctx, clientv3.OpGet(s.prefix+start, clientv3.WithPrefix(), clientv3.WithCountOnly()))
		if err != nil || response.Get().Count > 0 {
			return err
		}
	}
	return fmt.Errorf("%w %q at %s", ErrUnused, s.prefix, strings.Join(s.config.Endpoints, ","))
}

// connect returns the client, making one if need be. It does not wait for the network.
func (s *Store) connect() (*clientv3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	if s.client != nil {
		return s.client, nil
	}
	config, err := s.config.clientConfig()
	if err != nil {
		return nil, err
	}
	if s.config.User != "" {
		s.login.fresh.Store(false)
		config.DialOptions = append(config.DialOptions, grpc.WithPerRPCCredentials(s.login), grpc.WithChainUnaryInterceptor(s.login.intercept))
	}
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(s.noteCause))
	s.client, err = clientv3.New(config)
	return s.client, err
}

// disconnect gives up on a client. A connection that has gone silent may stay so for minutes after
// the network heals, and a new client avoids a member that has hung.
func (s *Store) disconnect(client *clientv3.Client) {
	s.mu.Lock()
	current := client != nil && client == s.client
	if current {
		s.client = nil
	}
	s.mu.Unlock()
	if current {
		client.Close()
	}
}

func (s *Store) noteCause(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	s.cause.Store(status.Convert(err).Message())
	return err
}

// call runs one short exchange with etcd under a deadline.
func (s *Store) call(ctx context.Context, exchange func(context.Context, *clientv3.Client) error) error {
	return s.callWithin(ctx, callTimeout, exchange)
}

func (s *Store) callWithin(parent context.Context, timeout time.Duration, exchange func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	client, err := s.connect()
	if err == nil {
		err = exchange(ctx, client)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && parent.Err() == nil {
		s.disconnect(client)
	}
	if cause, _ := s.cause.Load().(string); ctx.Err() != nil && cause != "" && cause != ctx.Err().Error() {
		err = fmt.Errorf("%w (%s)", ctx.Err(), cause)
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(s.config.Endpoints, ","), err)
}

// do runs one operation.
func (s *Store) do(ctx context.Context, op clientv3.Op) (response clientv3.OpResponse, err error) {
	err = s.call(ctx, func(ctx context.Context, client *clientv3.Client) error {
		response, err = client.Do(ctx, op)
		return err
	})
	return response, err
}

// persist runs attempt again each time that it fails, until it returns nil, ctx ends or the store
// closes. An attempt calls working once it is under way. An outage is logged once a minute.
func (s *Store) persist(ctx context.Context, task string, attempt func(ctx context.Context, working func()) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	var logged time.Time // zero unless there is an outage
	working := func() {
		if !logged.IsZero() {
			s.log.Info("etcd is back", "task", task)
			logged = time.Time{}
		}
	}
	for {
		err := attempt(ctx, working)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if !errors.Is(err, rpctypes.ErrPermissionDenied) {
			// A restored etcd does not refuse a token from its lost future, but waits to catch up with it.
			s.login.fresh.Store(false)
		}
		if time.Since(logged) > time.Minute {
			s.log.Warn("etcd failed; retrying", "task", task, "err", err)
			logged = time.Now()
		}
		// The jitter keeps a fleet from coming back in step.
		if err := sleep(ctx, retryAfter/2+rand.N(retryAfter)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
