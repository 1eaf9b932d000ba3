package commands

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/cmd/internal/experiment"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/sim"
)

// serviceFlags describe a service when there is no scenario to do so.
type serviceFlags struct {
	experiment.Service
	model           modelFlags
	timeout, scrape time.Duration
}

func (f *serviceFlags) add(cmd cli.Flagger) {
	cmd.Flag("service.capacity", "The most that the whole service can finish. The default is fitted to a log, or a quarter above the policy's rate, or half a trace's peak.").
		PlaceHolder("500/s").StringVar(&f.Capacity)
	cmd.Flag("service.latency", "Its mean latency when idle. The default is fitted to a log, or a fifth of the p99 objective, or 50ms.").
		PlaceHolder("DURATION").SetValue((*span)(&f.Latency))
	cmd.Flag("service.instances", "How many instances share the load.").PlaceHolder("1").Uint16Var(&f.Instances)
	f.model.add(cmd)
	cmd.Flag("clients.timeout", "When clients give up. The default is five times the deadline for goodput.").PlaceHolder("DURATION").SetValue((*span)(&f.timeout))
	cmd.Flag("scrape.interval", "How often Prometheus scrapes.").PlaceHolder("15s").SetValue((*span)(&f.scrape))
}

// shapes reports whether any flag describes the service itself.
func (f *serviceFlags) shapes() bool {
	return f.Capacity != "" || f.Instances != 0 || f.Latency != 0 || f.model.given()
}

func (f *serviceFlags) adjust(s *sim.Scenario) {
	s.Clients.Timeout = cmp.Or(f.timeout, s.Clients.Timeout)
	s.Metrics.ScrapeInterval = cmp.Or(f.scrape, s.Metrics.ScrapeInterval)
}
