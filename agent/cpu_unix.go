//go:build unix

package agent

import (
	"syscall"
	"time"
)

// processSeconds is the CPU time that this process has used.
func processSeconds() float64 {
	var use syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &use) // fails only for a bad argument
	return time.Duration(use.Utime.Nano() + use.Stime.Nano()).Seconds()
}
