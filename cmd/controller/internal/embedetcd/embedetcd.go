package embedetcd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
)

const (
	// startTimeout is for a lone member. One of a cluster waits for the others as long as it takes.
	startTimeout = time.Minute
	// keptRevisions bounds a lone member's database, whose quota is 2 GiB, though one revision may take 1 MiB.
	// An agent further behind lists again.
	keptRevisions = "1000"
)

var errStopped = errors.New("it stopped as it started")

// Config says where the member keeps its data and listens.
type Config struct {
	Dir string
	// Port is the client port, on 127.0.0.1 unless there is a cluster. Zero picks a free one.
	Port uint16
	// Cluster has no members for a lone etcd.
	Cluster Cluster
	Log     *slog.Logger

	quota int64 // in bytes; zero is etcd's default
}

// Server is a running member.
type Server struct {
	config   Config
	endpoint string
	lock     *fileutil.LockedFile
	level    zap.AtomicLevel

	// These are nil until started, and the last two for a lone member.
	etcd    *embed.Etcd
	peers   *peers
	clients *grpc.Server

	stop    context.CancelFunc
	running sync.WaitGroup
	// stranded counts the looks in a row at which abandonJoining found no quorum.
	stranded int
}

// Start returns once the member answers requests, which in a cluster takes a quorum.
func Start(ctx context.Context, c Config) (*Server, error) {
	lock, err := lockDir(c.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{config: c, lock: lock, level: zap.NewAtomicLevelAt(zapcore.FatalLevel), stop: func() {}}
	start := s.startAlone
	if len(c.Cluster.Members) > 0 {
		start = s.startInCluster
	}
	if err := start(ctx); err != nil {
		if s.etcd != nil {
			s.etcd.Server.HardStop() // or Close would wait for it to be ready
		}
		s.Close()
		return nil, err
	}
	s.level.SetLevel(zapcore.ErrorLevel)
	return s, nil
}

// lockDir keeps a second process out, which etcd would leave waiting for the database with no message.
func lockDir(dir string) (*fileutil.LockedFile, error) {
	if err := os.MkdirAll(dir, fileutil.PrivateDirMode); err != nil {
		return nil, err
	}
	lock, err := fileutil.TryLockFile(filepath.Join(dir, "lock"), os.O_WRONLY|os.O_CREATE, fileutil.PrivateFileMode)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is in use by another process", dir)
	}
	return lock, err
}

func (s *Server) startAlone(ctx context.Context) error {
	cfg := s.etcdConfig()
	cfg.Name, cfg.Dir = "flyball", s.config.Dir
	client := []url.URL{{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", fmt.Sprint(s.config.Port))}}
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = client, client
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModeRevision, keptRevisions
	cfg.TickMs, cfg.ElectionMs = 50, 500 // a restart waits for one election
	if err := s.launch(cfg); err != nil {
		return err
	}
	s.endpoint = s.etcd.Clients[0].Addr().String()
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %v", startTimeout))
	defer cancel()
	return s.awaitReady(ctx)
}

// etcdConfig is what every member has. It listens nowhere.
func (s *Server) etcdConfig() *embed.Config {
	cfg := embed.NewConfig()
	cfg.ListenClientUrls, cfg.ListenPeerUrls = nil, nil
	// The JSON gateway would let any web page open in a local browser write settings.
	cfg.EnableGRPCGateway = false
	cfg.QuotaBackendBytes = s.config.quota

	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg"})
	out := errorLog{s.config.Log.With("component", "etcd")}
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(out), s.level)))
	return cfg
}

// launch starts etcd and its upkeep, and does not wait for it to be ready.
func (s *Server) launch(cfg *embed.Config) error {
	etcd, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.etcd, s.stop = etcd, stop
	s.every(ctx, tidyEvery, func(ctx context.Context) {
		if err := s.tidy(ctx); err != nil && ctx.Err() == nil {
			s.config.Log.Warn("could not defragment the embedded etcd", "err", err)
		}
	})
	if s.peers != nil {
		s.peers.serve(s)
		s.every(ctx, retryAfter, s.mendMembership)
		s.every(ctx, retryAfter, s.abandonJoining)
	}
	return nil
}

func (s *Server) every(ctx context.Context, period time.Duration, do func(context.Context)) {
	s.running.Go(func() {
		for {
			select {
			case <-time.After(period):
				do(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *Server) awaitReady(ctx context.Context) error {
	select {
	case <-s.etcd.Server.ReadyNotify():
		return nil
	case err := <-s.etcd.Err():
		return err
	case <-s.Stopped():
		return errStopped
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Server) leads() bool { return s.etcd.Server.Leader() == s.etcd.Server.MemberID() }

// asRoot gives calls made inside this process the rights that no client has.
func (s *Server) asRoot(ctx context.Context) context.Context {
	return s.etcd.Server.AuthStore().WithRoot(ctx)
}

// errorLog takes etcd's errors, one to a Write.
type errorLog struct{ log *slog.Logger }

func (e errorLog) Write(line []byte) (int, error) {
	// A new member may look for its term before it has stored one, or be promoted too soon. Both are tried again.
	text := strings.TrimSpace(string(line))
	if !strings.Contains(text, "missing term information") && !strings.Contains(text, "learner is not ready") {
		e.log.Error(text)
	}
	return len(line), nil
}

// Endpoint is the address for clients, as host:port.
func (s *Server) Endpoint() string { return s.endpoint }

// Stopped is closed when the member has stopped, whether by Close or by a fault.
func (s *Server) Stopped() <-chan struct{} { return s.etcd.Server.StopNotify() }

// Close stops the member and frees its directory. A member that leads its cluster hands that over first.
func (s *Server) Close() {
	s.level.SetLevel(zapcore.FatalLevel) // etcd reports its own closed listeners as errors
	s.stop()
	s.running.Wait()
	if s.clients != nil {
		s.clients.Stop()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
	if s.peers != nil {
		s.peers.close()
	}
	_ = s.lock.Close()
}
