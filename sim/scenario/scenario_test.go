package scenario

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

const least = "version: 1\nservice: {workers: 4, work: [{mean: 40ms}]}\n"

const full = `
version: 1
service:
  instances: 2
  skew: [3, 1]
  workers: 4
  cores: 2
  collapse: 0.1
  work: [{mean: 1s, share: 2, spread: 0.5}]
  pause: {for: 1s, every: 1m}
  dependency: {latency: 2s, spread: 0.2, slots: 9}
  backlog: {drain: 120/m, deadline: 1m}
load: [{for: 1m, rate: 0/s}, {for: 1s, rate: 60/m, ramp: true}]
events:
  - {at: 9s, dependency_latency: 1s, dependency_slots: 3, drain: 5/s}
  - {at: 0s, workers: 1, cores: 3, speed: 2, work: [{mean: 2s, exponential: true}]}
clients: {timeout: 3s, retries: 2, backoff: 1s}
metrics: {scrape_interval: 5s, outages: [{at: 1s, for: 2s}], signals: [{name: db, measures: CPU}]}
deadline: 4s
gateway: true
`

func TestEveryFieldArrives(t *testing.T) {
	const s = time.Second
	want := sim.Scenario{
		Name: "full", Deadline: 4 * s, Gateway: true,
		Service: sim.Service{
			Instances: 2, Skew: []float64{3, 1}, Workers: 4, Cores: 2, Collapse: 0.1, Work: []sim.Work{{Mean: s, Share: 2, Spread: 0.5}},
			Pause: s, PauseEvery: 60 * s, Dependency: sim.Dependency{Latency: 2 * s, Spread: 0.2, Slots: 9}, Backlog: sim.Backlog{Drain: 2, Deadline: 60 * s},
		},
		Load: []sim.Phase{{For: 60 * s}, {For: s, Rate: 1, Ramp: true}},
		Changes: []sim.Change{
			{Workers: 1, Cores: 3, Speed: 2, Work: []sim.Work{{Mean: 2 * s, Exponential: true}}},
			{At: 9 * s, DependencyLatency: s, DependencySlots: 3, Drain: 5},
		},
		Clients: sim.Clients{Timeout: 3 * s, Retries: 2, Backoff: s},
		Metrics: sim.Metrics{ScrapeInterval: 5 * s, Outages: []sim.Outage{{At: s, For: 2 * s}}, Signals: map[string]string{"db": "cpu"}},
	}
	f, err := parse("dir/full.yaml", []byte(full))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(f.Scenario, want) {
		t.Errorf("got  %+v\nwant %+v", f.Scenario, want)
	}
}

const several = `
version: 1
service: {cores: 2, run_queue: {read: 1ms, refuse: 2ms, slice: 3ms}, work: [{mean: 1s}]}
clients: {slow: {share: 25%, upload: 1s, download: 2s}}
endpoints:
  - name: export
    load: [{for: 1m, rate: 2/s}]
    work: [{mean: 2s}]
    workers: 3
    cores: 1
    dependency: {latency: 1s}
    clients: {timeout: 9s}
    policy: {name: export, rate: 1/s, mode: shadow}
    deadline: 5s
events: [{at: 1s, endpoint: export, mode: Enforce}]
score_from: 30s
`

func TestEndpointsRunQueuesAndSlowClientsArrive(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	want := sim.Scenario{
		Name: "several", ScoreFrom: 30 * s, Metrics: sim.Metrics{Signals: map[string]string{}},
		Service: sim.Service{Cores: 2, RunQueue: &sim.RunQueue{Read: ms, Refuse: 2 * ms, Slice: 3 * ms}, Work: []sim.Work{{Mean: s}}},
		Clients: sim.Clients{Slow: sim.SlowClients{Share: 0.25, Upload: s, Download: 2 * s}},
		Endpoints: []sim.Endpoint{{
			Name: "export", Load: []sim.Phase{{For: 60 * s, Rate: 2}}, Work: []sim.Work{{Mean: 2 * s}}, Workers: 3, Cores: 1,
			Dependency: sim.Dependency{Latency: s}, Clients: sim.Clients{Timeout: 9 * s}, Deadline: 5 * s,
			Policy: &policy.Policy{Name: "export", Rate: policy.Rate{Count: 1, Period: s}, Mode: policy.Shadow},
		}},
		Changes: []sim.Change{{At: s, Endpoint: "export", Mode: policy.Enforce}},
	}
	f, err := parse("several.yaml", []byte(several))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(f.Scenario, want) {
		t.Errorf("got  %+v\nwant %+v", f.Scenario, want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(least, "1", "2", 1):         "s.yaml:1: version",
		least + "endpoints: [{name: a}]":            "s.yaml:3: endpoints[0]",
		least + "clients: {slow: {share: 0%}}":      "s.yaml:3: clients.slow.share",
		least + "events: [{at: 1s, mode: off}]":     "neither enforce nor shadow",
		least + "assert: {endpoints: [{name: a}]}":  "s.yaml:3: assert.endpoints[0].name",
		least + "lod: []":                           "s.yaml:3: unknown field",
		least + "load: [{for: 1m}]":                 "rate",
		least + "assert: {min_goodput: 0.9}":        "not a percentage",
		least + "policy: {name: a}":                 "s.yaml:3: policy",
		least + "clients: {retries: 99}":            "clients retries",
		least + "events: [{at: 1s, workers: 0}]":    "events[0].workers",
		least + "events: [{at: 1s, drain: 0/s}]":    "events[0].drain",
		"version: 1\nservice: {work: [{mean: 1s}]}": "give workers, cores or both",
	} {
		if _, err := parse("s.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(full)
	f.Add(several)
	f.Add(least + "assert: {min_goodput: 5%}")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := parse("fuzz", []byte(text)); err == nil && !(file.Capacity() > 0) {
			t.Errorf("accepted a service with a capacity of %v", file.Capacity())
		}
	})
}

func ExampleFile_Check() {
	file, err := parse("example", []byte(least+
		"assert: {min_goodput: 90%, max_refused: 0%, max_lost_goodput: 1%, max_p99: 200ms, max_violation: 0s}"))
	if err != nil {
		fmt.Println(err)
		return
	}
	result := &sim.Result{Outcome: sim.Outcome{Counts: sim.Counts{Offered: 100, Refused: 5, Good: 90}, P99: 0.15, ViolationSeconds: 3}}
	for _, v := range file.Check(result, &sim.Result{Outcome: sim.Outcome{Counts: sim.Counts{Good: 100}}}) {
		fmt.Println(v.Assertion, v.Got, v.Passed)
	}
	// Output:
	// min_goodput 90% true
	// max_refused 5% false
	// max_lost_goodput 10% false
	// max_p99 150ms true
	// max_violation 3s false
}
