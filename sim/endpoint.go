package sim

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/flyball/flyball/policy"
)

// MainEndpoint is the name of the endpoint that a Scenario's own Load, Service and Policy describe.
const MainEndpoint = "main"

// Endpoint is a further kind of request to the same instances, with a load and a score of its own.
type Endpoint struct {
	Name string
	Load []Phase
	// Work defaults to the Service's at the start.
	Work []Work
	// Workers or Cores, as in Service, give it servers of its own. With neither it shares the Service's.
	Workers int
	Cores   float64
	// Dependency is its own. It never calls the Service's, and leaves no jobs in the backlog.
	Dependency Dependency
	Clients    Clients
	// Policy, when set, gives it a limiter of its own in each instance. Without one, its requests
	// go through the limiter of the Scenario's policy, and are scored on the same objectives.
	Policy *policy.Policy
	// Deadline is as in Scenario.
	Deadline time.Duration
}

// SharesServers reports whether it runs on the Service's workers or cores.
func (e *Endpoint) SharesServers() bool { return e.Workers == 0 && e.Cores == 0 }

// Parts describes each endpoint as though it were alone, starting with the main one.
// Each part is named after its endpoint, and has none of the Changes.
func (s *Scenario) Parts() []*Scenario {
	main := *s
	main.Name, main.Endpoints, main.Changes = MainEndpoint, nil, nil
	parts := []*Scenario{&main}
	for _, e := range s.Endpoints {
		part := main
		part.Name, part.Load, part.Arrivals, part.Clients = e.Name, e.Load, nil, e.Clients
		if !e.SharesServers() {
			part.Service = Service{Instances: s.Service.Instances, Skew: s.Service.Skew, Workers: e.Workers, Cores: e.Cores, Work: s.Service.Work}
		}
		if len(e.Work) > 0 {
			part.Service.Work = e.Work
		}
		part.Service.Dependency, part.Service.Backlog = e.Dependency, Backlog{}
		if e.Policy != nil {
			part.Policy, part.Deadline = *e.Policy, 0
		}
		part.Deadline = cmp.Or(e.Deadline, part.Deadline)
		parts = append(parts, &part)
	}
	return parts
}

// endpoint is one of a Scenario's Parts in a run.
type endpoint struct {
	part       *Scenario
	objectives Objectives
	deadline   time.Duration

	source  Source
	next    Arrival
	demands rand.PCG

	service    *condition
	instances  []instance // the main endpoint's, unless it has servers of its own
	dependency dependency
	exporter   *exporter // the main endpoint's, unless it has a policy of its own

	inFlight    int
	withClients int // those in flight that wait for a slow client
	counts      Counts
	score       score
}

func (w *World) addEndpoints() {
	s := w.scenario
	for i, part := range s.Parts() {
		e := &endpoint{
			part: part, objectives: part.Objectives(), service: newCondition(part.Service),
			source:  newPoisson(part.Load, w.seed, streamOf(streamArrivals, i)),
			demands: *rand.NewPCG(w.seed, streamOf(streamDemands, i)),
		}
		e.deadline = cmp.Or(part.Deadline, e.objectives.P99, part.Clients.Timeout, never)
		w.endpoints = append(w.endpoints, e)
		w.main = w.endpoints[0]
		if i > 0 && s.Endpoints[i-1].SharesServers() {
			e.instances = w.main.instances
		} else {
			e.instances = w.addInstances(e.service)
		}
		if i > 0 && s.Endpoints[i-1].Policy == nil {
			e.exporter = w.main.exporter
		} else {
			e.exporter = w.addExporter(e)
		}
	}
}

// streamOf keeps the endpoints' streams apart, so that adding one changes nothing that the others are sent.
func streamOf(use uint64, endpoint int) uint64 { return use + uint64(endpoint)<<8 }

// changed is the endpoint that a valid Change names.
func (w *World) changed(c *Change) *endpoint {
	for _, e := range w.endpoints {
		if e.part.Name == c.Endpoint {
			return e
		}
	}
	return w.main
}

// borrowsServers reports whether e runs on the main endpoint's workers or cores.
func (w *World) borrowsServers(e *endpoint) bool {
	return e != w.main && e.instances[0].service == w.main.service
}

// impossible reports whether the dependency puts the p99 target out of any limiter's reach.
func (e *endpoint) impossible() bool {
	return e.service.Dependency.Latency > 0 && e.service.unloaded > e.objectives.P99
}
