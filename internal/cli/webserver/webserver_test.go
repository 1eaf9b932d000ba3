package webserver

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/flyball/flyball/internal/testserver"
)

func serve(t *testing.T, file string) *Server {
	t.Helper()
	s, err := Listen(Config{Address: "127.0.0.1:0", File: file, MetricsAddress: "127.0.0.1:0"}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- s.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return s
}

func wantStatus(t *testing.T, client *http.Client, url string, want int) {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		t.Errorf("%s gave %d, want %d", url, response.StatusCode, want)
	}
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "web.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestDrainFailsOnlyReadiness(t *testing.T) {
	s := serve(t, "")
	base := "http://" + s.Addr()
	wantStatus(t, http.DefaultClient, base+"/-/ready", http.StatusOK)
	s.Drain()
	wantStatus(t, http.DefaultClient, base+"/-/ready", http.StatusServiceUnavailable)
	wantStatus(t, http.DefaultClient, base+"/-/healthy", http.StatusOK)
	wantStatus(t, http.DefaultClient, base+"/metrics", http.StatusOK)
}

func TestConfigFileTurnsOnTLSAndAuthentication(t *testing.T) {
	certs := testserver.NewCerts(t)
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, writeConfig(t, fmt.Sprintf("tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {ops: %q}",
		certs.CertFile, certs.KeyFile, hash)))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: certs.TLS()}}
	wantStatus(t, client, "https://"+s.Addr()+"/metrics", http.StatusUnauthorized)
	wantStatus(t, client, "https://ops:sesame@"+s.Addr()+"/metrics", http.StatusOK)
}

func TestTheMetricsPortNeedsNoPasswordAndHasNoOtherRoute(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, writeConfig(t, fmt.Sprintf("basic_auth_users: {ops: %q}", hash)))
	s.Mux.HandleFunc("/v1/check", func(http.ResponseWriter, *http.Request) {})
	wantStatus(t, http.DefaultClient, "http://ops:sesame@"+s.Addr()+"/v1/check", http.StatusOK)
	base := "http://" + s.metrics.Addr().String()
	wantStatus(t, http.DefaultClient, base+"/v1/check", http.StatusNotFound)
	for _, path := range []string{"/metrics", "/-/healthy", "/-/ready"} {
		wantStatus(t, http.DefaultClient, base+path, http.StatusOK)
	}
	s.Drain()
	wantStatus(t, http.DefaultClient, base+"/-/ready", http.StatusServiceUnavailable)
}

func TestListenNamesTheFlagAtFault(t *testing.T) {
	for flag, config := range map[string]Config{
		"--web.listen-address":     {Address: serve(t, "").Addr()},
		"--metrics.listen-address": {Address: "127.0.0.1:0", MetricsAddress: serve(t, "").Addr()},
		"--web.config.file":        {Address: "127.0.0.1:0", File: writeConfig(t, "tls_server: {}")},
	} {
		if _, err := Listen(config, slog.Default()); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want an error that names %s", err, flag)
		}
	}
}
