package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certs is a new authority, and one certificate from it that serves for a loopback server and
// for its clients. The files are PEM.
type Certs struct {
	CAFile, CertFile, KeyFile string
	Authority                 tls.Certificate

	roots *x509.CertPool
	pair  tls.Certificate
}

// NewCerts makes certificates that last a day.
func NewCerts(t TB) *Certs {
	t.Helper()
	authority := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	return CertsFrom(t, authority, "localhost")
}

// CertsFrom makes a certificate with a common name, which etcd takes as the user, from an authority that exists.
func CertsFrom(t TB, authority tls.Certificate, name string) *Certs {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	pair := issue(t, &x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &authority)
	keyDER, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	c := &Certs{
		CAFile:    write("ca.pem", "CERTIFICATE", authority.Leaf.Raw),
		CertFile:  write("cert.pem", "CERTIFICATE", pair.Leaf.Raw),
		KeyFile:   write("key.pem", "PRIVATE KEY", keyDER),
		Authority: authority,
		roots:     x509.NewCertPool(),
		pair:      pair,
	}
	c.roots.AddCert(authority.Leaf)
	return c
}

// TLS configures either end of a connection to present the certificate and trust the authority.
func (c *Certs) TLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}, RootCAs: c.roots, ClientCAs: c.roots}
}

// issue signs template with a new key of its own if there is no parent.
func issue(t TB, template *x509.Certificate, parent *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}
}
