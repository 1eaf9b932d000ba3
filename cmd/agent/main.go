// Command agent enforces flyball's policies for a service in any language: it answers checks over
// HTTP, or stands in front of the service as a reverse proxy. See docs/sidecar.md.
package main

import (
	"github.com/redis/go-redis/v9/logging"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
)

func main() {
	logging.Disable() // the Redis client would print each failed dial, which the breaker logs once
	sidecar.New().Main()
}
