package etcdflags

import (
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/store/etcdstore"
)

// Add defines the --etcd.* flags. whenAbsent is a sentence for the help: what happens without
// --etcd.endpoints, when the result's Endpoints is empty.
func Add(f cli.Flagger, whenAbsent string) *etcdstore.Config {
	c := new(etcdstore.Config)
	cli.List(f.Flag("etcd.endpoints", "etcd's addresses, between commas. "+whenAbsent).PlaceHolder("HOST:PORT").Envar("FLYBALL_ETCD_ENDPOINTS"), &c.Endpoints)
	f.Flag("etcd.prefix", "Prefix of every key in etcd.").Default(etcdstore.DefaultPrefix).StringVar(&c.Prefix)
	f.Flag("etcd.user", "etcd user.").PlaceHolder("NAME").StringVar(&c.User)
	f.Flag("etcd.password-file", "File that holds the user's password.").PlaceHolder("FILE").StringVar(&c.PasswordFile)
	f.Flag("etcd.ca-file", "CA certificate that etcd's certificate is checked against. Turns on TLS.").
		Envar("FLYBALL_ETCD_CA_FILE").PlaceHolder("FILE").StringVar(&c.CAFile)
	f.Flag("etcd.cert-file", "Client certificate. Turns on TLS.").
		Envar("FLYBALL_ETCD_CERT_FILE").PlaceHolder("FILE").StringVar(&c.CertFile)
	f.Flag("etcd.key-file", "Key of the client certificate.").
		Envar("FLYBALL_ETCD_KEY_FILE").PlaceHolder("FILE").StringVar(&c.KeyFile)
	return c
}
