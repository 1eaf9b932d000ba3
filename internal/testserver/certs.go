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

	roots *x509.CertPool
	pair  tls.Certificate
}

// NewCerts makes certificates that last a day.
func NewCerts(t TB) *Certs {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	ca, caKey := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(t, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "localhost"},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, caKey)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	c := &Certs{
		CAFile:   write("ca.pem", "CERTIFICATE", ca.Raw),
		CertFile: write("cert.pem", "CERTIFICATE", leaf.Raw),
		KeyFile:  write("key.pem", "PRIVATE KEY", keyDER),
		roots:    x509.NewCertPool(),
		pair:     tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key},
	}
	c.roots.AddCert(ca)
	return c
}

// TLS configures either end of a connection to present the certificate and trust the authority.
func (c *Certs) TLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}, RootCAs: c.roots, ClientCAs: c.roots}
}

// issue signs template with a new key of its own if there is no parent.
func issue(t TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return cert, key
}
