package etcdstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// refusedFor is how long a refused password is not tried again. Each try costs etcd a bcrypt hash,
// and a fleet with the wrong one must not exhaust it.
const refusedFor = 10 * time.Second

// login holds a user's token. The client can do that itself, but it logs in again for every
// stream, and does so with the expired token attached, which etcd 3.4 refuses without end.
type login struct {
	config *Config
	token  atomic.Value // a string; empty while etcd has authentication off
	fresh  atomic.Bool  // false if the next call must log in first

	busy      chan struct{} // held while logging in; guards the rest
	refused   string
	refusedAt time.Time
}

// GetRequestMetadata implements credentials.PerRPCCredentials.
func (l *login) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	request, _ := credentials.RequestInfoFromContext(ctx)
	token, _ := l.token.Load().(string)
	if token == "" || request.Method == pb.Auth_Authenticate_FullMethodName {
		return nil, nil
	}
	return map[string]string{rpctypes.TokenFieldNameGRPC: token}, nil
}

// RequireTransportSecurity implements credentials.PerRPCCredentials.
func (*login) RequireTransportSecurity() bool { return false }

// intercept logs in before a call if need be, and again if etcd refuses the token.
// Streams need no such care, since each is opened just after a call.
func (l *login) intercept(ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) (err error) {
	if method == pb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	for range 2 {
		if err := l.ensure(ctx, conn); err != nil {
			return err
		}
		err = invoke(ctx, method, request, reply, conn, options...)
		if !tokenRefused(rpctypes.Error(err)) {
			break
		}
		l.fresh.Store(false)
	}
	return err
}

func tokenRefused(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

func (l *login) ensure(ctx context.Context, conn *grpc.ClientConn) error {
	select {
	case l.busy <- struct{}{}:
		defer func() { <-l.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.fresh.Load() {
		return nil
	}
	password, err := l.config.password()
	if err != nil {
		return err
	}
	if password == l.refused && time.Since(l.refusedAt) < refusedFor {
		return rpctypes.ErrGRPCAuthFailed
	}
	request := &pb.AuthenticateRequest{Name: l.config.User, Password: password}
	response, err := pb.NewAuthClient(conn).Authenticate(ctx, request, grpc.WaitForReady(true))
	if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthFailed) {
		l.refused, l.refusedAt = password, time.Now()
	}
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.token.Store(response.GetToken())
	l.fresh.Store(true)
	return nil
}
