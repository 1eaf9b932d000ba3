package rls_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/cmd/agent/internal/rls"
)

func FuzzRequest(f *testing.F) {
	log := slog.New(slog.DiscardHandler)
	a, err := agent.New(f.Context(), agent.Config{File: "../../../../deploy/envoy/flyball.yaml", Registerer: prometheus.NewRegistry(), Logger: log})
	if err != nil {
		f.Fatal(err)
	}
	defer a.Close()
	service, mux := rls.New(a, rls.Options{MaxKeys: 1000, Registerer: prometheus.NewRegistry(), Log: log}), http.NewServeMux()
	service.Mount(mux)
	files, err := service.Follow(&envoyconfig.Source{Path: "testdata/shop.yaml"})
	if err != nil {
		f.Fatal(err)
	}
	defer files.Close()
	f.Add(`{"domain":"shop","hitsAddend":2,"descriptors":[{"entries":[{"key":"file","value":"a/v1.zip"}],"hitsAddend":"1"}]}`)
	f.Add(`{"domain":"shop","descriptors":[{"entries":[{"key":"user","value":"a"}],"limit":{"requestsPerUnit":1,"unit":"DAY"}}]}`)
	f.Add(`{"domain":"d","descriptors":[{"entries":[{"key":"policy","value":"per-ip"},{"key":"ip","value":"::1"},{"key":"settle"}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/json", strings.NewReader(body)))
		if decided := w.Code == http.StatusOK || w.Code == http.StatusTooManyRequests; w.Code >= 500 || decided && !json.Valid(w.Body.Bytes()) {
			t.Errorf("%d %s", w.Code, w.Body)
		}
	})
}
