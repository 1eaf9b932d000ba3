package rls

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
)

const bodyTimeout = 5 * time.Second

// Mount adds /json, which is ShouldRateLimit in protobuf's JSON, and /rlconfig, which lists the rules.
func (s *Service) Mount(mux *http.ServeMux) {
	mux.HandleFunc("/json", s.serveJSON)
	mux.HandleFunc("GET /rlconfig", s.serveRules)
}

func (s *Service) serveJSON(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		s.invalid.Inc()
		http.Error(w, fmt.Sprintf("the body is over %d bytes", maxRequestBytes), http.StatusRequestEntityTooLarge)
		return
	}
	var req rlsv3.RateLimitRequest
	if err == nil {
		err = protojson.Unmarshal(body, &req)
	}
	if err != nil {
		s.invalid.Inc()
		http.Error(w, fmt.Sprintf("the body must be a RateLimitRequest in JSON: %.200s", err), http.StatusBadRequest)
		return
	}
	resp, err := s.ShouldRateLimit(r.Context(), &req)
	if err != nil {
		http.Error(w, status.Convert(err).Message(), http.StatusBadRequest)
		return
	}
	body, err = protojson.Marshal(resp)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if resp.OverallCode == code(true) {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(body)
}
