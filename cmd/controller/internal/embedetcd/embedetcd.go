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
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	startTimeout = time.Minute
	// keptRevisions bounds the database, whose quota is 2 GiB, though one revision may take 1 MiB.
	// An agent further behind lists again.
	keptRevisions = "1000"
)

// Config says where the member keeps its data and listens.
type Config struct {
	Dir string
	// Port is the client port on 127.0.0.1. Zero picks a free one.
	Port uint16
	Log  *slog.Logger
}

// Server is a running member.
type Server struct {
	etcd  *embed.Etcd
	lock  *fileutil.LockedFile
	level zap.AtomicLevel
}

// Start returns once the member answers requests.
func Start(ctx context.Context, c Config) (*Server, error) {
	lock, err := lockDir(c.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{lock: lock, level: zap.NewAtomicLevelAt(zapcore.FatalLevel)}
	s.etcd, err = embed.StartEtcd(s.config(c))
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
		s.level.SetLevel(zapcore.ErrorLevel)
		return s, nil
	case err = <-s.etcd.Err():
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(startTimeout):
		err = fmt.Errorf("not ready after %v", startTimeout)
	}
	s.etcd.Server.Stop()
	s.Close()
	return nil, err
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

func (s *Server) config(c Config) *embed.Config {
	cfg := embed.NewConfig()
	cfg.Name, cfg.Dir = "flyball", c.Dir
	client := []url.URL{{Scheme: "http", Host: net.JoinHostPort("127.0.0.1", fmt.Sprint(c.Port))}}
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = client, client
	cfg.ListenPeerUrls = nil // a cluster of one needs no peer port
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	// The JSON gateway would let any web page open in a local browser write settings.
	cfg.EnableGRPCGateway = false
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModeRevision, keptRevisions
	cfg.TickMs, cfg.ElectionMs = 50, 500 // a restart waits for one election

	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg"})
	out := errorLog{c.Log.With("component", "etcd")}
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(encoder, zapcore.AddSync(out), s.level)))
	return cfg
}

// errorLog takes etcd's errors, one to a Write.
type errorLog struct{ log *slog.Logger }

func (e errorLog) Write(line []byte) (int, error) {
	// A new member may look for its term before it has stored one. It tries again by itself.
	if text := strings.TrimSpace(string(line)); !strings.Contains(text, "missing term information") {
		e.log.Error(text)
	}
	return len(line), nil
}

// Endpoint is the address for clients, as host:port.
func (s *Server) Endpoint() string { return s.etcd.Clients[0].Addr().String() }

// Stopped is closed when the member has stopped, whether by Close or by a fault.
func (s *Server) Stopped() <-chan struct{} { return s.etcd.Server.StopNotify() }

// Close stops the member and frees its directory.
func (s *Server) Close() {
	s.level.SetLevel(zapcore.FatalLevel) // etcd reports its own closed listeners as errors
	s.etcd.Close()
	_ = s.lock.Close()
}
