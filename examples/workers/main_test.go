package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/testserver"
)

func TestRunKeepsToTheQuota(t *testing.T) {
	upstream := httptest.NewServer(http.NotFoundHandler())
	defer upstream.Close()
	redis, start := testserver.StartRedis(t), time.Now()
	if err := run(t.Context(), "flyball.yaml", redis.URL, upstream.URL, 6); err != nil {
		t.Fatal(err)
	}
	if took := time.Since(start); took < 400*time.Millisecond {
		t.Errorf("6 requests at 10/s took only %v", took)
	}
}
