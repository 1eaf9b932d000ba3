package proxy

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/limiter"
)

// refuseGRPC answers a gRPC call in gRPC's terms, since its client would read a 429 as UNAVAILABLE.
func refuseGRPC(w http.ResponseWriter, r *http.Request) {
	refusal := httplimit.RefusalFrom(r)
	pushback := int64(-1) // do not retry
	if refusal.RetryAfter != limiter.Forever {
		pushback = min(refusal.RetryAfter, 24*time.Hour).Milliseconds() + 1
	}
	h := w.Header()
	h.Set("Content-Type", "application/grpc")
	h.Set("Grpc-Status", "8") // RESOURCE_EXHAUSTED
	h.Set("Grpc-Message", refusal.Error())
	h.Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(pushback, 10))
}

func isGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	contentType := r.Header.Get("Content-Type")
	return contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+")
}

// isHealthCheck reports whether r is a gRPC health check, whose refusal would get a busy server
// restarted. It must be spelt to the letter, so that no server could take it for another method.
func isHealthCheck(r *http.Request) bool {
	method, ok := strings.CutPrefix(r.RequestURI, "/grpc.health.v1.Health/")
	return ok && (method == "Check" || method == "Watch" || method == "List") && r.Method == http.MethodPost && isGRPC(r)
}
