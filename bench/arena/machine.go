package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/internal/testserver"
)

const module = "github.com/flyball/flyball"

// machine is where the arena runs: its cores, its speed, and the programs built for it.
type machine struct {
	root string // of the repository
	// cores are those that the arena may use. Services take them from the first; the load has the last.
	cores []string
	// blocksPerMilli is how many blocks a core hashes in a millisecond.
	blocksPerMilli float64
	built          map[string]bool
}

// newMachine pins this process, and so whatever it starts, to the load's core until t ends.
func newMachine(t testserver.TB) *machine {
	m := &machine{
		root:  command(t, "go", "list", "-m", "-f", "{{.Dir}}", module),
		cores: allowedCores(t),
		built: map[string]bool{},
	}
	if len(m.cores) < 2 {
		t.Skipf("the arena needs two cores")
	}
	pin := func(cores ...string) {
		command(t, "taskset", "--all-tasks", "--cpu-list", "--pid", strings.Join(cores, ","), strconv.Itoa(os.Getpid()))
		runtime.GOMAXPROCS(len(cores))
	}
	pin(m.cores[len(m.cores)-1])
	t.Cleanup(func() { pin(m.cores...) })
	m.blocksPerMilli = calibrate()
	return m
}

func allowedCores(t testserver.TB) (cores []string) {
	status, _ := os.ReadFile("/proc/self/status") // without it, nothing matches
	match := regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)
	if match == nil {
		t.Skipf("the arena needs Linux, to pin processes to cores")
	}
	for span := range strings.SplitSeq(string(match[1]), ",") {
		var first, last int
		_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // a lone core leaves last at zero
		for core := first; core <= max(first, last); core++ {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return cores
}

// calibrate takes the quickest of many short tries, which is the one that nothing interrupted.
func calibrate() (blocksPerMilli float64) {
	const tries, blocks = 200, 100
	for range tries {
		start := time.Now()
		workload.Hash(blocks)
		blocksPerMilli = max(blocksPerMilli, blocks/(time.Since(start).Seconds()*1000))
	}
	return blocksPerMilli
}

// blocks is how many take about d to hash.
func (m *machine) blocks(d time.Duration) string {
	return strconv.Itoa(int(m.blocksPerMilli * d.Seconds() * 1000))
}

// on prefixes a command line so that it runs on the first n cores. GOMAXPROCS is spelt out because
// go-zero, which the server links, would set it from a container's quota.
func (m *machine) on(n int, line ...string) []string {
	return append([]string{"taskset", "--cpu-list", strings.Join(m.cores[:n], ","), "env", fmt.Sprint("GOMAXPROCS=", n)}, line...)
}

// program builds the command in a directory of the repository, once, and returns its path.
func (m *machine) program(t testserver.TB, dir string) string {
	path := filepath.Join(m.root, ".tools", "arena", filepath.Base(dir))
	if !m.built[dir] {
		command(t, m.on(len(m.cores), "go", "build", "-C", filepath.Join(m.root, dir), "-buildvcs=false", "-o", path)...)
		m.built[dir] = true
	}
	return path
}

// command runs a command line to its end, and returns what it printed.
func command(t testserver.TB, line ...string) string {
	var complaints strings.Builder
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(line, " "), err, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// daemon starts a command line that runs until t ends, and waits until it is ready.
func daemon(t testserver.TB, ready func() bool, line ...string) {
	testserver.Start(t, ready, line[0], line[1:]...)
}
