package wire_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Whatever the file loader accepts must survive etcd and be enforceable.
func FuzzParse(f *testing.F) {
	f.Add(read(f, everyFieldFile))
	f.Add("x-a: &a {rate: 1/d}\npolicies: [{<<: *a, name: a}, {name: b, concurrency: 1}]")
	f.Add("policies: [{name: a, rate: 1e15/366d, algorithm: fixed_window, adapt: {queue: 1}}]")
	f.Add("policies: [{name: a, adapt: {p99: 1s}}, {name: b, concurrency: 2, adapt: {cpu: 1%, max_rate: 1/h}}]")
	f.Fuzz(func(t *testing.T, text string) {
		policies, _ := parse(text)
		for _, p := range policies {
			lowest, highest := p.Bounds()
			for _, rate := range []float64{lowest, p.StartRate().PerSecond(), highest} {
				setting := wire.Start(p)
				setting.SetRate(rate)
				mustEnforce(t, setting)
				if _, err := wire.Decode[wire.Setting](encode(t, setting)); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func scheduled(events string) ([]policy.Policy, error) {
	return policy.Parse("f.yaml", []byte(`policies:
  - name: shop
    rate: 500/s
    adapt: {p99: 200ms, min_rate: 50/s, max_rate: 5000/s}
    schedule: [`+events+"]\n"))
}

// FuzzSchedule checks that agents would accept whatever a valid schedule puts in force.
func FuzzSchedule(f *testing.F) {
	f.Add("{name: a, zone: Europe/Paris, days: [mon], from: 22:00, to: 06:00, min_rate: 900/s}", int64(1798498800))
	f.Add("{name: a, zone: UTC, start: 2027-01-01 00:00, end: 2028-01-01 00:00:30, max_rate: 6000/m}", int64(1800000000))
	f.Fuzz(func(t *testing.T, events string, seconds int64) {
		policies, err := scheduled(events)
		if err != nil {
			return
		}
		for _, p := range []policy.Policy{policies[0], policies[0].At(time.Unix(seconds, 0))} {
			stored, err := wire.Encode(wire.Start(p))
			if err != nil {
				t.Fatal(err)
			}
			if read, err := wire.Decode[wire.Setting](stored); err != nil || !reflect.DeepEqual(read.Policy.Schedule, p.Schedule) {
				t.Fatalf("%s came back as %+v, %v", stored, read, err)
			}
		}
	})
}
