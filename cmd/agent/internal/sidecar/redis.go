package sidecar

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"

	promconfig "github.com/prometheus/common/config"

	"github.com/flyball/flyball/agent/redislimit"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/store/redisstore"
)

type redisFlags struct {
	redisstore.Config
	passwordFile string
	tls          promconfig.TLSConfig
}

func addRedisFlags(app *cli.App) *redisFlags {
	f := &redisFlags{}
	app.Flag("redis.url", "Redis for policies with scope: redis, as redis[s]://[USER@]HOST:PORT. Add ?cluster=true, or ?master_name=NAME for a Sentinel. A socket is unix:///PATH.").
		PlaceHolder("URL").StringVar(&f.URL)
	app.Flag("redis.password-file", "File that holds the Redis password.").PlaceHolder("FILE").StringVar(&f.passwordFile)
	app.Flag("redis.ca-file", "Authority that verifies Redis. It turns TLS on.").PlaceHolder("FILE").StringVar(&f.tls.CAFile)
	app.Flag("redis.cert-file", "Client certificate for Redis.").PlaceHolder("FILE").StringVar(&f.tls.CertFile)
	app.Flag("redis.key-file", "Key of that certificate.").PlaceHolder("FILE").StringVar(&f.tls.KeyFile)
	app.Flag("redis.prefix", "Start of every Redis key's name.").Default(redisstore.DefaultPrefix).StringVar(&f.Prefix)
	app.Flag("redis.timeout", "How long a request waits for Redis before its policy's fallback decides.").
		Default(redisstore.DefaultTimeout.String()).DurationVar(&f.Timeout)
	return f
}

// config reads the files that the flags name.
func (f *redisFlags) config(log *slog.Logger) (cfg redisstore.Config, err error) {
	cfg = f.Config
	cfg.Logger = log
	if f.passwordFile != "" {
		password, err := os.ReadFile(f.passwordFile)
		if err != nil {
			return cfg, fmt.Errorf("--redis.password-file: %w", err)
		}
		cfg.Password = strings.TrimSpace(string(password))
	}
	if cmp.Or(f.tls.CAFile, f.tls.CertFile, f.tls.KeyFile) != "" {
		cfg.TLS, err = promconfig.NewTLSConfig(&f.tls)
		if err != nil {
			return cfg, fmt.Errorf("TLS for Redis: %w", err)
		}
	}
	return cfg, nil
}

func (f *redisFlags) connect(ctx context.Context, log *slog.Logger) (*redislimit.Client, error) {
	cfg, err := f.config(log)
	if err != nil {
		return nil, err
	}
	client, err := redislimit.New(ctx, cfg)
	if err != nil {
		return nil, cli.Usagef("%v", err)
	}
	return client, nil
}
