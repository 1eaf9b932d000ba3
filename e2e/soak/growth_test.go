package soak

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const day = 24 * time.Hour

// TestEtcdGrowthOfAThousandAgents counts the reports of a few agents over a virtual day, and the bytes
// of a write in a real etcd. Agents report independently, so their number only multiplies.
func TestEtcdGrowthOfAThousandAgents(t *testing.T) {
	const fleet, sampled = 1000, 10
	limit := wire.Limit{
		Rate: 1e5 * math.Pi, Burst: 1e5 * math.Pi, Budget: policy.Duration(500 * time.Millisecond),
		Census: wire.Census{Agents: fleet, Demand: 1e5 * math.Pi, Revision: 1e6},
	}
	load := wire.Load{Offered: 100 * math.Pi, Admitted: 100 * math.Pi, Answers: wire.Answers{Measured: true, Admitted: 100 * math.Pi}}
	etcd := testserver.StartEtcd(t)
	report := wire.Report{Loads: map[string]wire.Load{"checkout": load}}
	reportBytes := bytesOfAWrite(t, etcd, writeOf(t, "/flyball/agents/checkout-6d4cf56db6-x7k2p-abcdefghij", report))
	limitBytes := bytesOfAWrite(t, etcd, writeOf(t, "/flyball/control/limits/checkout", limit))
	t.Logf("a report takes %.0f bytes of etcd's quota, and a limit %.0f", reportBytes, limitBytes)

	for _, swing := range []float64{0, 0.8} {
		for _, mean := range []float64{5, 100} {
			var each float64
			for seed := range uint64(sampled) {
				each += reportsInADay(seed, mean, swing) / sampled
			}
			// Each tick that follows a report rewrites the census. Reports spread evenly are the worst case.
			reports, ticks := fleet*each, float64(day/adaptive.Tick)
			limits := ticks * (1 - math.Exp(-reports/ticks))
			megabytes := (reports*reportBytes + limits*limitBytes) / 1e6
			t.Logf("%3.0f/s ±%2.0f%%: %.1f reports an agent; %.0f revisions (%.0f of them limits) and %.1f MB a day",
				mean, 100*swing, each, reports+limits, limits, megabytes)
			if megabytes > 100 {
				t.Error("that is over 100 MB a day")
			}
		}
	}
}

// reportsInADay has random arrivals, whose rate swings once about its mean by a fraction of it.
func reportsInADay(seed uint64, mean, swing float64) (reports float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	agent := adaptive.NewAgent(nil, 0)
	for now := time.Duration(0); now < day; now += adaptive.MeasureEvery {
		expected := mean * (1 + swing*math.Sin(2*math.Pi*float64(now)/float64(day))) * adaptive.MeasureEvery.Seconds()
		busy := false
		for at := random.ExpFloat64(); at < expected; at += random.ExpFloat64() {
			agent.Limiter().Allow(now)
			busy = true
		}
		if agent.Step(busy, now).Report {
			reports++
		}
	}
	return reports
}

func writeOf(t *testing.T, key string, record wire.Record) clientv3.Op {
	value, err := wire.Encode(record)
	testkit.Must(t, err)
	return clientv3.OpPut(key, string(value))
}

// bytesOfAWrite is the mean over a sample, which it repeats until etcd's 4 kB pages no longer matter.
// Nothing else may be writing.
func bytesOfAWrite(t *testing.T, etcd *testserver.Etcd, sample ...clientv3.Op) float64 {
	const enough = 1000
	client := etcd.Client()
	size := func() float64 {
		time.Sleep(time.Second) // etcd commits its writes to the file in batches
		status, err := client.Status(t.Context(), etcd.Addr)
		testkit.Must(t, err)
		return float64(status.DbSizeInUse)
	}
	before, writes := size(), 0
	for ; writes < enough; writes += len(sample) {
		for _, write := range sample {
			_, err := client.Do(t.Context(), write)
			testkit.Must(t, err)
		}
	}
	return (size() - before) / float64(writes)
}
