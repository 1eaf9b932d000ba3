// Package etcdflags defines the flags that say how to reach etcd.
package etcdflags

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/common/config"

	"github.com/flyball/flyball/internal/cli"
)

// Flags holds the values of the --etcd.* flags.
type Flags struct {
	// Endpoints is empty if the flag was not given.
	Endpoints []string
	Prefix    string
	Username  string

	passwordFile string
	tls          config.TLSConfig
}

// Add defines the flags. whenAbsent is a sentence for the help: what happens without --etcd.endpoints.
func Add(f cli.Flagger, whenAbsent string) *Flags {
	e := new(Flags)
	cli.List(f.Flag("etcd.endpoints", "etcd's addresses, between commas. "+whenAbsent).PlaceHolder("HOST:PORT"), &e.Endpoints)
	f.Flag("etcd.prefix", "Prefix of every key in etcd.").Default("/flyball/").StringVar(&e.Prefix)
	f.Flag("etcd.username", "etcd user.").PlaceHolder("NAME").StringVar(&e.Username)
	f.Flag("etcd.password-file", "File that holds the user's password.").PlaceHolder("FILE").StringVar(&e.passwordFile)
	f.Flag("etcd.ca-file", "CA certificate that etcd's certificate is checked against. Turns on TLS.").PlaceHolder("FILE").StringVar(&e.tls.CAFile)
	f.Flag("etcd.cert-file", "Client certificate. Turns on TLS.").PlaceHolder("FILE").StringVar(&e.tls.CertFile)
	f.Flag("etcd.key-file", "Key of the client certificate.").PlaceHolder("FILE").StringVar(&e.tls.KeyFile)
	return e
}

// Credentials reads the files that the flags name. The TLS configuration is nil if they name none.
func (e *Flags) Credentials() (secure *tls.Config, password string, err error) {
	if (e.Username == "") != (e.passwordFile == "") {
		return nil, "", cli.Usagef("--etcd.username and --etcd.password-file go together")
	}
	if (e.tls.CertFile == "") != (e.tls.KeyFile == "") {
		return nil, "", cli.Usagef("--etcd.cert-file and --etcd.key-file go together")
	}
	if e.passwordFile != "" {
		data, err := os.ReadFile(e.passwordFile)
		if err != nil {
			return nil, "", fmt.Errorf("--etcd.password-file: %w", err)
		}
		password = strings.TrimRight(string(data), "\r\n")
	}
	if e.tls.CAFile != "" || e.tls.CertFile != "" {
		if secure, err = config.NewTLSConfig(&e.tls); err != nil {
			return nil, "", fmt.Errorf("TLS for etcd: %w", err)
		}
	}
	return secure, password, nil
}
