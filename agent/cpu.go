package agent

import (
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// cpuMeter counts busy seconds: CPU time divided by the cores that may be used, so that its rate is
// a fraction. There are two ceilings, and whichever is nearer counts: the container's quota, which
// all its processes share, and GOMAXPROCS, which is this process's own. It adds up differences,
// because either can change while it runs.
type cpuMeter struct {
	root           fs.FS // the file system's root
	processSeconds func() float64

	mu             sync.Mutex
	process, group cpuUse // the latest readings
	busy           float64
}

func newCPUMeter(root fs.FS) *cpuMeter {
	return &cpuMeter{root: root, processSeconds: processSeconds}
}

// cpuUse is one reading. Only readings with the same source can be compared. The zero value is none.
type cpuUse struct {
	source         string
	seconds, cores float64
}

func (m *cpuMeter) busySeconds() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	// GOMAXPROCS is read each time, because the runtime and the service can both change it.
	process := cpuUse{"process", m.processSeconds(), float64(min(runtime.GOMAXPROCS(0), runtime.NumCPU()))}
	group := cgroupUse(m.root)
	m.busy += max(process.busySince(m.process), group.busySince(m.group))
	m.process, m.group = process, group
	return m.busy
}

func (u cpuUse) busySince(before cpuUse) float64 {
	if u.source == "" || u.source != before.source {
		return 0
	}
	return max(0, u.seconds-before.seconds) / u.cores
}

// cgroupUse reads the cgroup with the tightest quota, from this process's own upwards.
// Walking up also finds a container's own cgroup when that is mounted as the root.
// With no quota it gives the zero value.
func cgroupUse(root fs.FS) (tightest cpuUse) {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // with no such file there is no quota
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		read := readCgroupV2
		if slices.Contains(strings.Split(fields[1], ","), "cpu") {
			read = readCgroupV1
		} else if fields[1] != "" {
			continue
		}
		for dir := path.Clean("/" + fields[2]); ; dir = path.Dir(dir) {
			if use, ok := read(root, dir); ok && (tightest.source == "" || use.cores < tightest.cores) {
				tightest = use
			}
			if dir == "/" {
				break
			}
		}
	}
	// A quota above the number of cores can never be used up.
	tightest.cores = min(tightest.cores, float64(runtime.NumCPU()))
	return tightest
}

func readCgroupV2(root fs.FS, dir string) (cpuUse, bool) {
	dir = path.Join("sys/fs/cgroup", dir)
	limit := readWords(root, dir+"/cpu.max")
	quota, period := number(limit, 0), number(limit, 1)
	if quota == 0 || period == 0 {
		return cpuUse{}, false
	}
	stat := readWords(root, dir+"/cpu.stat")
	usage := slices.Index(stat, "usage_usec")
	return cpuUse{dir, number(stat, usage+1) / 1e6, quota / period}, usage >= 0
}

func readCgroupV1(root fs.FS, dir string) (cpuUse, bool) {
	limits := path.Join("sys/fs/cgroup/cpu", dir)
	quota := number(readWords(root, limits+"/cpu.cfs_quota_us"), 0)
	period := number(readWords(root, limits+"/cpu.cfs_period_us"), 0)
	if quota == 0 || period == 0 {
		return cpuUse{}, false
	}
	usage := readWords(root, path.Join("sys/fs/cgroup/cpuacct", dir, "cpuacct.usage"))
	return cpuUse{limits, number(usage, 0) / 1e9, quota / period}, len(usage) > 0
}

// readWords gives no words for a file that cannot be read.
func readWords(root fs.FS, name string) []string {
	data, _ := fs.ReadFile(root, name)
	return strings.Fields(string(data))
}

// number is zero for a missing word, and for "max" and "-1", which mean no quota.
func number(words []string, i int) float64 {
	if i >= len(words) {
		return 0
	}
	n, _ := strconv.ParseUint(words[i], 10, 64)
	return float64(n)
}
