package loadgen

import (
	"fmt"
	"time"
)

// Policy is the name of the policy that each instance enforces.
const Policy = "checkout"

// Scenario is a fleet, its policy and what happens to it.
type Scenario struct {
	Instances int
	// Workers and ServiceTime describe each instance's Pool.
	Workers     int
	ServiceTime time.Duration
	// Target is the policy's p99 objective.
	Target time.Duration
	Phases []Phase
}

// Phase is a stretch of constant load and capacity.
type Phase struct {
	Name     string
	Duration time.Duration
	// Offered is in requests a second, over the whole fleet.
	Offered float64
	// Workers is how many each instance has.
	Workers int
}

// Rescue is a fleet that can serve 300 requests a second. It runs at 70% of that, is offered three
// times that, loses half its workers under the same load, and recovers.
func Rescue() Scenario {
	return Scenario{
		Instances: 3, Workers: 4, ServiceTime: 40 * time.Millisecond,
		Target: 250 * time.Millisecond,
		Phases: []Phase{
			{Name: "calm", Duration: 10 * time.Second, Offered: 210, Workers: 4},
			{Name: "3x surge", Duration: 15 * time.Second, Offered: 900, Workers: 4},
			{Name: "half capacity", Duration: 15 * time.Second, Offered: 900, Workers: 2},
			{Name: "recovery", Duration: 10 * time.Second, Offered: 210, Workers: 4},
		},
	}
}

// Capacity is how many requests a second the fleet can serve during a phase.
func (s Scenario) Capacity(p Phase) float64 {
	return float64(s.Instances*p.Workers) / s.ServiceTime.Seconds()
}

// PolicyFile is the scenario's policy, as YAML: only a name and a p99.
func (s Scenario) PolicyFile() string {
	return fmt.Sprintf("policies:\n  - name: %s\n    adapt:\n      p99: %v\n", Policy, s.Target)
}
