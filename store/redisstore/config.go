package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The defaults of a Config.
const (
	DefaultPrefix  = "flyball:"
	DefaultTimeout = 30 * time.Millisecond
)

// Config says where Redis is. Only URL is required.
type Config struct {
	// URL is redis://[USER:PASSWORD@]HOST:PORT[/DB], or rediss:// for TLS. Add ?cluster=true for a
	// cluster, or ?master_name=NAME if the host is a Sentinel, and &addr=HOST:PORT for more hosts.
	// A Unix socket is unix://[USER:PASSWORD@]/PATH[?db=DB].
	URL string
	// Password, if set, replaces the URL's password for the servers that hold the data.
	Password string
	// TLS, if set, turns TLS on with these settings.
	TLS *tls.Config
	// Prefix starts every key's name. Fleets that share a Redis but not their limits need different ones.
	Prefix string
	// Timeout is how long a request waits for Redis before its policy's fallback decides.
	Timeout time.Duration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// errURL quotes nothing: in a malformed URL, any part may be a piece of the password.
var errURL = errors.New("the URL must be redis[s]://[USER:PASSWORD@]HOST:PORT[/DB][?OPTIONS] or unix:///PATH, " +
	"with known options and with any of / ? # % in the password percent-encoded")

const (
	// patience is for work that no request waits for, such as connecting.
	patience = time.Second
	// poolSize leaves room beside the one connection that carries a node's decisions.
	poolSize = 4
)

// connect makes a client that never sends a command twice: a lane does that, once no request waits.
func (c *Config) connect() (redis.UniversalClient, error) {
	u, err := url.Parse(c.URL)
	if err != nil || strings.Contains(c.URL, "#") || (u.Hostname() == "") != (u.Scheme == "unix") {
		return nil, errURL
	}
	options := u.Query()
	cluster := options.Get("cluster") == "true"
	if cluster {
		options.Del("cluster")
		u.RawQuery = options.Encode()
	}
	// RESP2 has no push messages, which the client would look for before each reply.
	const protocol, never = 2, -1
	wait := max(patience, c.Timeout)
	off := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch {
	case cluster:
		o, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, errURL
		}
		o.Password, o.TLSConfig = cmp.Or(c.Password, o.Password), c.tls(o.TLSConfig)
		o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.ContextTimeoutEnabled = never, 1, wait, wait, true
		o.Protocol, o.PoolSize, o.DisableIdentity, o.MaintNotificationsConfig = protocol, poolSize, true, off
		o.NewClient = namedAs(u.Hostname())
		return redis.NewClusterClient(o), nil
	case options.Has("master_name"):
		o, err := redis.ParseFailoverURL(u.String())
		if err != nil || o.MasterName == "" || o.RouteByLatency || o.RouteRandomly {
			return nil, errURL
		}
		o.Password, o.TLSConfig = cmp.Or(c.Password, o.Password), c.tls(o.TLSConfig)
		o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.ContextTimeoutEnabled = never, 1, wait, wait, true
		o.Protocol, o.PoolSize, o.DisableIdentity = protocol, poolSize, true
		return redis.NewFailoverClient(o), nil
	}
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, errURL
	}
	o.Password, o.TLSConfig = cmp.Or(c.Password, o.Password), c.tls(o.TLSConfig)
	o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ReadTimeout, o.ContextTimeoutEnabled = never, 1, wait, wait, true
	o.Protocol, o.PoolSize, o.DisableIdentity, o.MaintNotificationsConfig = protocol, poolSize, true, off
	return redis.NewClient(o), nil
}

func (c *Config) tls(fromURL *tls.Config) *tls.Config {
	if fromURL != nil {
		fromURL.ServerName = "" // each node is verified under its own name, not that of the URL's host
	}
	return cmp.Or(c.TLS, fromURL)
}

// namedAs makes the clients of a cluster's nodes. A node that announces an IP address may have a
// certificate for that address or, as on Azure, only for the host in the URL.
func namedAs(host string) func(*redis.Options) *redis.Client {
	return func(node *redis.Options) *redis.Client {
		announced, _, _ := net.SplitHostPort(node.Addr)
		if node.TLSConfig == nil || node.TLSConfig.ServerName != "" || net.ParseIP(announced) == nil {
			return redis.NewClient(node)
		}
		asHost := &redis.Options{DialTimeout: node.DialTimeout, TLSConfig: node.TLSConfig.Clone()}
		asHost.TLSConfig.ServerName = host
		dialAsAnnounced, dialAsHost := redis.NewDialer(node), redis.NewDialer(asHost)
		node.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialAsAnnounced(ctx, network, addr)
			if errors.As(err, new(x509.HostnameError)) {
				return dialAsHost(ctx, network, addr)
			}
			return conn, err
		}
		return redis.NewClient(node)
	}
}
