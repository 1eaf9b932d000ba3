package demo

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/text"
)

const (
	secondRow  = "%5s  %-13s  %8s  %8s  %7s  %7s  %-8s  %s\n"
	summaryRow = "%-13s  %8s  %8s  %8s  %8s  %7s\n"
)

func (d *demo) introduce() {
	s := d.Scenario
	fmt.Fprintf(d.Out, `%d instances of a service can answer %.0f requests a second between them.
The policy knows nothing of that. It only asks for a p99 of %v.

  Console  http://%s/?policy=%[8]s
  API      http://%[4]s/api/v1/policies
  Signals  %s
  Policy   %s (edits take effect)
  Try      controller status --etcd.endpoints=%s
           controller pin %s 100/s --for=10s --etcd.endpoints=%[7]s

Ctrl-C stops everything.
`, s.Instances, s.Capacity(loadgen.Phase{Workers: s.Workers}), s.Target, d.web.Addr(), d.source, d.policyFile(), d.etcd, loadgen.Policy)
}

func (d *demo) play(ctx context.Context) {
	load := loadgen.NewLoad(1)
	defer load.Close()
	for round := 0; ctx.Err() == nil && (d.Rounds == 0 || round < d.Rounds); round++ {
		fmt.Fprintf(d.Out, "\n"+secondRow, "time", "phase", "offered", "admitted", "p99", "rate", "cap", "guards")
		var summary strings.Builder
		fmt.Fprintf(&summary, summaryRow, "phase", "capacity", "offered", "admitted", "in time", "p99")
		began := time.Now()
		for _, phase := range d.Scenario.Phases {
			if ctx.Err() != nil {
				break
			}
			s := d.playPhase(ctx, load, phase, began)
			fmt.Fprintf(&summary, summaryRow, phase.Name, rate(d.Scenario.Capacity(phase)), rate(s.Offered), rate(s.Admitted), rate(s.Goodput), latency(s.P99))
		}
		fmt.Fprintf(d.Out, "\nEach phase as clients saw it (\"in time\" is within %v):\n%s", d.Scenario.Target, &summary)
	}
}

// playPhase prints a line for each second, and returns the whole phase's figures.
func (d *demo) playPhase(ctx context.Context, load *loadgen.Load, phase loadgen.Phase, began time.Time) loadgen.Summary {
	whole := make(chan loadgen.Summary)
	ticker := time.NewTicker(time.Second) // before the phase, so that its last tick falls inside it
	defer ticker.Stop()
	go func() {
		from, to := d.fleet.Play(ctx, load, phase)
		whole <- load.Between(from, to, d.Scenario.Target)
	}()
	for left := phase.Duration; left >= time.Second && ctx.Err() == nil; left -= time.Second {
		select {
		case now := <-ticker.C:
			s := load.Between(now.Add(-time.Second), now, d.Scenario.Target)
			limit, caps, guards := d.limits()
			fmt.Fprintf(d.Out, secondRow, fmt.Sprintf("%.0fs", now.Sub(began).Seconds()), phase.Name,
				rate(s.Offered), rate(s.Admitted), latency(s.P99), limit, caps, guards)
		case <-ctx.Done():
		}
	}
	return <-whole
}

// limits gives what the controller shows of the rate, of each agent's cap and of the guards' states.
func (d *demo) limits() (limit, caps, guards string) {
	limit, caps, guards = "none", "-", "-"
	status := d.controller.Status()
	p, err := status.Policy(loadgen.Policy)
	if err != nil {
		return limit, caps, guards // an edit has removed it
	}
	if !p.Unlimited {
		limit = rate(p.Rate)
	}
	if p.Guard != nil {
		caps, guards = p.Guard.DescribeCaps(), p.Guard.DescribeStates()
	}
	return limit, caps, guards
}

func rate(perSecond float64) string { return text.PerSecond(math.Round(perSecond)) }

func latency(d time.Duration) string {
	return text.Latency(d.Round(time.Millisecond).Seconds())
}
