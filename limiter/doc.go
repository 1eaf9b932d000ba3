// Package limiter decides whether to admit a request: four rate algorithms, an allowance for each
// key, a fixed or adaptive cap on requests in flight, priorities and a bounded wait queue.
//
// It reads no clock and starts no goroutine. Every call takes the time, as a non-negative Duration
// since any fixed origin (windows are aligned to that origin), so the simulator runs exactly the
// code that ships. Time that goes backwards counts as standing still.
//
// The adaptive cap is package limiter/internal/guard, whose doc derives it.
//
// Services normally use package agent, which supplies the clock and keeps the parameters current.
package limiter
