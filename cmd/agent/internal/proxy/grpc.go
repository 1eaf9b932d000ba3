package proxy

import (
	"net/http"
	"strconv"
	"time"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/internal/routes"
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

func isGRPC(r *http.Request) bool { return r.ProtoMajor == 2 && routes.CarriesGRPC(r.Header) }
