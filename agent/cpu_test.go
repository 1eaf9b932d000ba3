package agent

import (
	"fmt"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/flyball/flyball/internal/testserver"
)

func TestCPUIsAFractionOfTheQuota(t *testing.T) {
	for name, c := range map[string]struct {
		files       map[string]string
		usage, form string
		second      int
	}{
		"v2": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "50000 100000\n"},
			"sys/fs/cgroup/cpu.stat", "usage_usec %d\nuser_usec 1\n", 1e6},
		"v2, quota on the parent": {map[string]string{
			"proc/self/cgroup": "0::/pod/app\n", "sys/fs/cgroup/pod/app/cpu.max": "max 100000\n", "sys/fs/cgroup/pod/cpu.max": "50000 100000\n",
		}, "sys/fs/cgroup/pod/cpu.stat", "usage_usec %d\n", 1e6},
		"v1, own group mounted as the root": {map[string]string{
			"proc/self/cgroup":                   "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n",
			"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
		}, "sys/fs/cgroup/cpuacct/cpuacct.usage", "%d\n", 1e9},
	} {
		root := fstest.MapFS{}
		for file, text := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		m := &cpuMeter{root: root, processSeconds: func() float64 { return 0 }}
		for _, step := range []struct{ used, busy int }{{100, 0}, {103, 6}, {1, 6}, {2, 8}} {
			root[c.usage] = &fstest.MapFile{Data: fmt.Appendf(nil, c.form, step.used*c.second)}
			if got := m.busySeconds(); got != float64(step.busy) {
				t.Errorf("%s: busy for %vs after %ds of CPU, want %d", name, got, step.used, step.busy)
			}
		}
	}
}

func TestCPUWithNoQuotaComesFromTheProcess(t *testing.T) {
	m := newCPUMeter(fstest.MapFS{
		"proc/self/cgroup":                    {Data: []byte("4:cpu:/\n")},
		"sys/fs/cgroup/cpu/cpu.cfs_quota_us":  {Data: []byte("-1\n")},
		"sys/fs/cgroup/cpu/cpu.cfs_period_us": {Data: []byte("100000\n")},
	})
	before := processSeconds()
	testserver.Eventually(t, "CPU to be used", func() bool { return m.busySeconds() > 0 })
	if most := (processSeconds() - before) / float64(min(runtime.GOMAXPROCS(0), runtime.NumCPU())); m.busy > most*1.001 {
		t.Errorf("busy for %vs, more than the %vs that each core ran", m.busy, most)
	}
}

func TestCPUIsFullWhenGOMAXPROCSIsUsedUp(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("with one core, GOMAXPROCS cannot be the lower ceiling")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for name, quota := range map[string]string{"no quota": "max", "a quota of two cores": "200000"} {
		var used float64
		root := fstest.MapFS{
			"proc/self/cgroup":      {Data: []byte("0::/\n")},
			"sys/fs/cgroup/cpu.max": {Data: []byte(quota + " 100000\n")},
		}
		m := &cpuMeter{root: root, processSeconds: func() float64 { return used }}
		read := func() float64 {
			root["sys/fs/cgroup/cpu.stat"] = &fstest.MapFile{Data: fmt.Appendf(nil, "usage_usec %.0f\n", used*1e6)}
			return m.busySeconds()
		}
		// In each second, the process keeps one core busy.
		for _, second := range []struct {
			procs int
			busy  float64
		}{{1, 1}, {2, 0.5}, {1, 1}} {
			runtime.GOMAXPROCS(second.procs)
			before := read()
			used++
			if got := read() - before; got != second.busy {
				t.Errorf("%s, GOMAXPROCS=%d: %v%% busy, want %v%%", name, second.procs, 100*got, 100*second.busy)
			}
		}
	}
}
