package testkit

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// A Reader loads one kind of file. The checks on it count what the whole process allocates, so
// their tests must not be parallel.
type Reader func(path string) error

// refusalBudget is the most that a reader may allocate in all, freed or not, before it refuses.
const refusalBudget = 256 << 20

// MustRefuse checks in a subtest that read fails with cause, and within refusalBudget.
func MustRefuse(t *testing.T, name string, read Reader, path, cause string) {
	t.Run(name, func(t *testing.T) {
		allocated, err := measure(t, func() error { return read(path) })
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.300v, want %q", err, cause)
		}
		if allocated > refusalBudget {
			t.Errorf("allocated %d MiB", allocated>>20)
		}
	})
}

// HugeFile has 2 GiB of zeros, and takes no room on disk.
func HugeFile(t *testing.T) string {
	path := File(t, "")
	if err := os.Truncate(path, 2<<30); err != nil {
		t.Fatal(err)
	}
	return path
}

// MustRefuseOversizedYAML tries the three ways that YAML has to exhaust memory. list is a key that holds one.
func MustRefuseOversizedYAML(t *testing.T, list string, read Reader) {
	MustRefuse(t, list+"/huge", read, HugeFile(t), "larger than 4 MiB")
	MustRefuse(t, list+"/aliases", read, File(t, aliasBomb(list)), "with aliases expanded")
	MustRefuse(t, list+"/nesting", read, File(t, list+": "+strings.Repeat("[", 1<<18)), "max depth")
}

func aliasBomb(list string) string {
	text := "x-0: &a0 {}\n"
	for i := range 12 {
		text += fmt.Sprintf("x-%d: &a%d {<<: [%s]}\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	return text + list + ": [*a12]"
}

// MustReadLinearly applies MustBeLinear to files of head and then n items. item has a verb for its number.
func MustReadLinearly(t *testing.T, read Reader, head, item string, usual int) {
	t.Helper()
	MustBeLinear(t, usual, func(n int) func() error {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, item, i)
		}
		path := File(t, head+text.String())
		return func() error { return read(path) }
	})
}

// MustBeLinear compares what a job of the usual size allocates with one ten times as large.
// It allows twentyfold, since tables grow by doubling. A square would be a hundredfold.
func MustBeLinear(t *testing.T, usual int, prepare func(n int) func() error) {
	t.Helper()
	var allocated [2]uint64
	for i, n := range []int{usual, 10 * usual} {
		var err error
		allocated[i], err = measure(t, prepare(n))
		if err != nil {
			t.Fatal(err)
		}
	}
	if allocated[1] > 20*allocated[0] {
		t.Errorf("allocated %d bytes for %d, and %d for ten times as many", allocated[0], usual, allocated[1])
	}
}

// measure returns the bytes that work allocates. They bound its memory, and do not vary with the
// machine's load as the time does, which is only logged.
func measure(t *testing.T, work func() error) (uint64, error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := work()
	took := time.Since(start)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("%.1f MiB in %v", float64(allocated)/(1<<20), took.Round(10*time.Microsecond))
	return allocated, err
}
