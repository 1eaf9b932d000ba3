package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

const (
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

	dialing chan struct{} // held while a client is being made
	client  atomic.Pointer[clientv3.Client]
	// cause is gRPC's account of the last failed call, which the client reduces to "deadline exceeded".
	cause atomic.Value
}

// New checks the configuration and its files. It does not connect, so it neither waits nor fails
// when etcd is down.
func New(config Config) (*Store, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	if _, err := config.clientConfig(); err != nil {
		return nil, fmt.Errorf("etcd: %w", err)
	}
	s := &Store{
		config:  config,
		prefix:  strings.TrimSuffix(cmp.Or(config.Prefix, DefaultPrefix), "/") + "/",
		log:     cmp.Or(config.Logger, slog.Default()),
		dialing: make(chan struct{}, 1),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Close ends the connection and everything that uses it. Resign a Term and close a Registration
// first, or their keys stay until their leases lapse.
func (s *Store) Close() {
	s.cancel()
	s.dialing <- struct{}{}
	defer func() { <-s.dialing }()
	s.disconnect(s.client.Load())
}

// connect returns the client, making one if need be. Making one logs in, so it can fail.
func (s *Store) connect(ctx context.Context) (*clientv3.Client, error) {
	if client := s.client.Load(); client != nil {
		return client, nil
	}
	select {
	case s.dialing <- struct{}{}:
		defer func() { <-s.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	if client := s.client.Load(); client != nil {
		return client, nil
	}
	config, err := s.config.clientConfig()
	if err != nil {
		return nil, err
	}
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(s.noteCause))
	// The client outlives ctx, but logging in must not.
	life, abandon := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, abandon)()
	config.Context = life
	client, err := clientv3.New(config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	s.client.Store(client)
	return client, nil
}

// disconnect gives up on a client. A connection that has gone silent may stay so for minutes after
// the network heals, and a new client avoids a member that has hung.
func (s *Store) disconnect(client *clientv3.Client) {
	if client != nil && s.client.CompareAndSwap(client, nil) {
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
func (s *Store) call(parent context.Context, exchange func(context.Context, *clientv3.Client) error) error {
	ctx, cancel := context.WithTimeout(parent, callTimeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	client, err := s.connect(ctx)
	if err == nil {
		err = exchange(ctx, client)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil && parent.Err() == nil || client != nil && client.Ctx().Err() != nil || errors.Is(err, rpctypes.ErrAuthFailed) {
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
