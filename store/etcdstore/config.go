package etcdstore

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// DefaultPrefix is where the keys go unless Config says otherwise.
const DefaultPrefix = "/flyball/"

// flowWindow is the bytes that etcd may have in flight to us: a listing of some thousands of settings.
const flowWindow = 1 << 20

// Config says how to reach etcd. Its files are read again for each new connection or login, so
// certificates and passwords can be rotated without a restart.
type Config struct {
	// Endpoints are host:port, or URLs. An https URL or any of the TLS files turns TLS on.
	Endpoints []string
	// Prefix defaults to DefaultPrefix.
	Prefix string

	// CAFile verifies etcd, in place of the system's roots.
	CAFile string
	// CertFile and KeyFile are this client's certificate.
	CertFile, KeyFile string

	// User needs one of Password and PasswordFile.
	User, Password, PasswordFile string

	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

func (c *Config) usesTLSFiles() bool { return c.CAFile != "" || c.CertFile != "" }

func (c *Config) validate() error {
	switch {
	case len(c.Endpoints) == 0:
		return errors.New("no endpoints")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("a client certificate needs both its file and its key file")
	case c.Password != "" && c.PasswordFile != "":
		return errors.New("give a password or a password file, not both")
	case (c.User == "") != (c.Password == "" && c.PasswordFile == ""):
		return errors.New("a user needs a password, and a password a user")
	}
	for _, endpoint := range c.Endpoints {
		plain := strings.HasPrefix(endpoint, "http://")
		switch {
		case strings.Contains(endpoint, "@"):
			return errors.New("an endpoint cannot hold a user or password")
		case endpoint == "" || strings.ContainsAny(endpoint, ", "):
			return fmt.Errorf("endpoint %q is not one host:port or URL", endpoint)
		case plain && c.usesTLSFiles():
			return fmt.Errorf("endpoint %s would ignore the TLS files: use https", endpoint)
		case strings.HasPrefix(endpoint, "https://") != strings.HasPrefix(c.Endpoints[0], "https://"):
			// The client takes the first endpoint's scheme for all of them.
			return errors.New("either every endpoint starts with https:// or none does")
		}
	}
	if _, err := c.password(); err != nil {
		return err
	}
	_, err := c.clientConfig()
	return err
}

func (c *Config) password() (string, error) {
	if c.PasswordFile == "" {
		return c.Password, nil
	}
	data, err := os.ReadFile(c.PasswordFile)
	if err != nil {
		return "", fmt.Errorf("password file: %w", err)
	}
	password := strings.TrimRight(string(data), "\r\n")
	if password == "" {
		return "", fmt.Errorf("password file %s is empty", c.PasswordFile)
	}
	return password, nil
}

// clientConfig reads the TLS files. It leaves the user to login.
func (c *Config) clientConfig() (clientv3.Config, error) {
	config := clientv3.Config{
		Endpoints: c.Endpoints,
		// The client logs every retry. The errors that matter reach the caller.
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    10 * time.Second, // the least that gRPC allows
		DialKeepAliveTimeout: callTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithConnectParams(grpc.ConnectParams{
				// gRPC's own backoff grows to two minutes, long after etcd is back.
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: 3 * time.Second,
			}),
			// To size its windows, gRPC answers each message with a ping, which triples the packets of a change.
			grpc.WithStaticConnWindowSize(flowWindow),
			grpc.WithStaticStreamWindowSize(flowWindow),
		},
	}
	if c.usesTLSFiles() {
		files := transport.TLSInfo{TrustedCAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}
		secure, err := files.ClientConfig()
		if err != nil {
			return config, fmt.Errorf("TLS files: %w", err)
		}
		config.TLS = secure
	}
	return config, nil
}
