package agent

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/policy"
)

// Config says where an Agent finds its policies. It needs at least one of Etcd, File and Policies.
// For a name that several of them have, Etcd wins over File, and File over Policies.
type Config struct {
	// Etcd lists the endpoints of the etcd that the controller publishes to.
	Etcd []string
	// Prefix is where the keys are in etcd. The default is /flyball/.
	Prefix string
	// CAFile verifies etcd, and CertFile and KeyFile are this client's certificate. Any of them,
	// or an https endpoint, turns TLS on. They are read again for each new connection.
	CAFile, CertFile, KeyFile string
	// User is the etcd user, which needs one of Password and PasswordFile.
	User, Password, PasswordFile string

	// File is a policy file or a folder of them, and Files are more. They are read again when they change.
	File  string
	Files []string
	// Source stands in place of File and Files.
	Source Source
	// Policies are given in code. Do not change them afterwards: use PutPolicies. An empty list
	// that is not nil starts an Agent whose policies will all come that way.
	Policies []policy.Policy

	// Redis keeps the allowances of policies with `scope: redis`. Get one from redislimit.New,
	// and close it after the Agent.
	Redis Redis

	// StateFile, if set, keeps the last settings from etcd, for starting while etcd is down.
	StateFile string
	// StartTimeout is the longest that New waits for etcd. The default is 2s.
	StartTimeout time.Duration

	// Registerer takes the agent's metrics. The default is prometheus.DefaultRegisterer.
	// Each Agent in a process needs its own.
	Registerer prometheus.Registerer
	// NoCPU leaves CPU out of the metrics, for a process whose CPU is not the service's.
	NoCPU bool
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Redis is what an Agent needs of package redislimit, so that a service without it links no
// Redis client. The Agent exports its metrics.
type Redis interface {
	// Ledger returns the allowances of a policy. It does no I/O.
	Ledger(policy string) ledger.Ledger
	// Up is false while any part of Redis is not answering. It does no I/O.
	Up() bool
	prometheus.Collector
}
