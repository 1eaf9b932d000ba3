package embedetcd

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/client/pkg/v3/tlsutil"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

const (
	// retryAfter is the pause between attempts to join, and between looks at the membership.
	retryAfter = 500 * time.Millisecond
	// remindEvery is how often a member that cannot start says why.
	remindEvery = 10 * time.Second
	// keptHistory is a time and not a count, as a large fleet makes a thousand revisions in a moment.
	keptHistory = "5m"
)

// Cluster says who the members are, and how they know each other and their clients.
type Cluster struct {
	// Members are the host:port at which each is reached by the others. Self is one of them.
	Members []string
	Self    string
	// Bind is the IP address to listen on. The default is that of Self.
	Bind string
	// CAFile verifies members and clients alike. The certificate is this member's, towards both.
	CAFile, CertFile, KeyFile string
	// Prefix is what the roles cover.
	Prefix string
}

// Check finds the mistakes that would otherwise show only as members that never hear from each other.
func (c *Cluster) Check() error {
	for i, member := range c.Members {
		host, port, err := net.SplitHostPort(member)
		if number, _ := strconv.ParseUint(port, 10, 16); err != nil || host == "" || number == 0 {
			return fmt.Errorf("the member %q is not HOST:PORT", member)
		}
		if slices.Contains(c.Members[:i], member) {
			return fmt.Errorf("the member %s is listed twice", member)
		}
	}
	if !slices.Contains(c.Members, c.Self) {
		return fmt.Errorf("this member, %q, is not one of %s", c.Self, strings.Join(c.Members, ","))
	}
	if err := c.checkCertificate(); err != nil {
		return fmt.Errorf("the certificate %s: %w", c.CertFile, err)
	}
	return nil
}

func (c *Cluster) checkCertificate() error {
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return err
	}
	if name := pair.Leaf.Subject.CommonName; name != controllerUser {
		return fmt.Errorf("its common name is %q, and a member's must be %s", name, controllerUser)
	}
	roots, err := tlsutil.NewCertPool([]string{c.CAFile})
	if err != nil {
		return err
	}
	chain, err := tlsutil.NewCertPool([]string{c.CertFile})
	if err != nil {
		return err
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: c.host(), Roots: roots, Intermediates: chain, KeyUsages: []x509.ExtKeyUsage{usage}})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) host() string {
	host, _, _ := net.SplitHostPort(c.Self)
	return host
}

func (c *Cluster) listenAddress(port string) string {
	if c.Bind != "" {
		return net.JoinHostPort(c.Bind, port)
	}
	return net.JoinHostPort(c.host(), port)
}

func (c *Cluster) others() []string {
	return slices.DeleteFunc(slices.Clone(c.Members), func(member string) bool { return member == c.Self })
}

func (c *Cluster) clientTLS() transport.TLSInfo {
	return transport.TLSInfo{TrustedCAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile, ClientCertAuth: true}
}

// peerTLS admits only controllers, because a peer can write anything, whatever its role.
func (c *Cluster) peerTLS() transport.TLSInfo {
	info := c.clientTLS()
	info.AllowedCNs = []string{controllerUser}
	// etcd would also look up the caller's address, which DNS has wrong for a while after a pod moves.
	info.SkipClientSANVerify = true
	return info
}

func peerURL(member string) url.URL { return url.URL{Scheme: "https", Host: member} }

// clusterDir is apart from a lone member's data, so that neither is ever opened as the other.
func (s *Server) clusterDir() string { return filepath.Join(s.config.Dir, "cluster") }

// joiningMark is a directory that exists until a member that joins has a vote. One that stops before then starts blank.
func (s *Server) joiningMark() string { return filepath.Join(s.clusterDir(), "joining") }

func (s *Server) startInCluster(ctx context.Context) error {
	if fileutil.Exist(datadir.ToMemberDir(s.config.Dir)) {
		return fmt.Errorf("%s has the data of a lone etcd, and a member of a cluster needs a directory of its own", s.config.Dir)
	}
	blank := !wal.Exist(datadir.ToWALDir(s.clusterDir())) || fileutil.Exist(s.joiningMark())
	var err error
	s.peers, err = listenToPeers(&s.config.Cluster, blank)
	if err != nil {
		return err
	}
	if blank {
		err = s.persist(ctx, "waiting to join or found the embedded etcd's cluster", s.enter)
	} else {
		err = s.resume(ctx)
	}
	if err != nil {
		return err
	}
	s.config.Log.Info("waiting for a quorum of the embedded etcd")
	if err := s.awaitReady(ctx); err != nil {
		return err
	}
	// A learner cannot vote, so until it is promoted a rolling restart must not go on to the next member.
	err = s.persist(ctx, "waiting to be a full member of the embedded etcd", func(ctx context.Context) error {
		if s.etcd.Server.IsLearner() {
			return errors.New("it is still catching up")
		}
		if err := os.RemoveAll(s.joiningMark()); err != nil {
			return err
		}
		return s.enforceRoles(ctx)
	})
	if err != nil {
		return err
	}
	return s.serveClients()
}

// persist tries until it succeeds or ctx ends.
func (s *Server) persist(ctx context.Context, waiting string, attempt func(context.Context) error) error {
	var logged time.Time
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if time.Since(logged) > remindEvery {
			s.config.Log.Info(waiting, "cause", err)
			logged = time.Now()
		}
		var stopped <-chan struct{}
		if s.etcd != nil {
			stopped = s.Stopped()
		}
		select {
		case <-time.After(retryAfter):
		case <-stopped:
			return errStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// memberConfig is for a cluster that has these members now, which matters only to a member with no data.
func (s *Server) memberConfig(members ...string) *embed.Config {
	c, cfg := &s.config.Cluster, s.etcdConfig()
	cfg.Name, cfg.Dir = c.Self, s.clusterDir()
	cfg.AdvertisePeerUrls = []url.URL{peerURL(c.Self)}
	cfg.AdvertiseClientUrls = []url.URL{{Scheme: "https", Host: net.JoinHostPort(c.host(), fmt.Sprint(s.config.Port))}}
	cfg.ClientTLSInfo, cfg.PeerTLSInfo = c.clientTLS(), c.peerTLS()
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, keptHistory
	// Only a blank member is removed and only a learner added, so no change costs the quorum a vote.
	cfg.StrictReconfigCheck, cfg.MaxLearners = false, len(c.Members)
	var named []string
	for _, member := range members {
		named = append(named, member+"=https://"+member)
	}
	cfg.InitialCluster = strings.Join(named, ",")
	cfg.InitialClusterToken = rand.Text() // so that a disk from a cluster that is gone cannot pass for a member's
	return cfg
}

// enter is a blank member's one attempt to join the cluster, or to found it.
func (s *Server) enter(ctx context.Context) error {
	c := &s.config.Cluster
	if err := os.RemoveAll(s.clusterDir()); err != nil { // what a failed attempt left
		return err
	}
	cfg := s.memberConfig(c.Self)
	if c.Self != slices.Min(c.Members) || !s.peers.allBlank(ctx) {
		members, err := s.peers.join(ctx)
		if err != nil {
			return err
		}
		cfg = s.memberConfig(members...)
		cfg.ClusterState = embed.ClusterStateFlagExisting
		if err := os.MkdirAll(s.joiningMark(), fileutil.PrivateDirMode); err != nil {
			return err
		}
	}
	s.peers.blank.Store(false)
	err := s.launch(cfg)
	s.peers.blank.Store(err != nil)
	return err
}

// resume starts a member on its data. If nobody else has any, there can be no quorum, so it goes on alone and the others join it.
func (s *Server) resume(ctx context.Context) error {
	c := &s.config.Cluster
	cfg := s.memberConfig(c.Self)
	cfg.ForceNewCluster = len(c.Members) > 1 && s.peers.allBlank(ctx)
	return s.launch(cfg)
}

func (s *Server) serveClients() error {
	c, cfg := &s.config.Cluster, s.etcd.Config()
	secure, err := c.clientTLS().ServerConfig()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.listenAddress(fmt.Sprint(s.config.Port)))
	if err != nil {
		return err
	}
	s.endpoint = net.JoinHostPort(c.host(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	// By gRPC's own default, an agent's pings would be too frequent, and it would be hung up on.
	s.clients = v3rpc.Server(s.etcd.Server, secure, nil, grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: cfg.GRPCKeepAliveMinTime}))
	go func() {
		if err := s.clients.Serve(listener); err != nil {
			s.config.Log.Error("the embedded etcd cannot accept clients", "err", err)
			s.etcd.Server.Stop()
		}
	}()
	return nil
}
