//go:build !unix

package agent

import "runtime/metrics"

// processSeconds is the Go runtime's estimate of the CPU time that this process has used.
func processSeconds() float64 {
	samples := []metrics.Sample{{Name: "/cpu/classes/total:cpu-seconds"}, {Name: "/cpu/classes/idle:cpu-seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64() - samples[1].Value.Float64()
}
