// Command agent enforces flyball's policies for a service in any language: it answers checks over
// HTTP, or stands in front of the service as a reverse proxy. See docs/sidecar.md.
package main

import (
	"runtime"

	"github.com/redis/go-redis/v9/logging"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
)

// ballastBytes is added to what the garbage collector takes to be in use. An agent often holds only
// a few megabytes, and would collect them every few hundred requests. Raising GOGC would cure that
// too, but would multiply the memory of an agent that holds a million keys.
const ballastBytes = 16 << 20

func main() {
	defer runtime.KeepAlive(make([]byte, ballastBytes))

	logging.Disable() // the Redis client would print each failed dial, which the breaker logs once
	sidecar.New().Main()
}
