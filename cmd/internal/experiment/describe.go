package experiment

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// describe gives the lines that head a report.
func (e *Experiment) describe() (lines []string) {
	if e.Trace != nil {
		s := &e.Trace.Summary
		lines = append(lines, fmt.Sprintf("Traffic: %s read as %s; %s requests in %s, mean %s/s, peak %s/s.", s.Format, s.Kind,
			text.Short(s.Requests), text.Elapsed(math.Ceil(s.SpanSeconds)), text.Short(s.MeanRate), text.Short(s.PeakRate)))
	}
	instances := text.Count(max(1, e.Service.Instances), "instance", "instances")
	lines = append(lines, fmt.Sprintf("Service: %s, capacity %s/s, %s a request when idle; scraped every %v.", instances,
		text.Short(e.Capacity()), text.Latency(e.UnloadedMean().Seconds()),
		policy.Duration(e.Metrics.Interval())))
	if m := e.Service.Model; m != nil {
		lines = append(lines, fmt.Sprintf("Model server: steps of %v, %s prompt tokens a second, a cache of %s tokens, a batch of %d. Prompts average %s tokens and answers %s.",
			m.Step, text.Short(m.Prefill), text.Short(float64(m.Cache)), m.Batch, text.Short(m.Prompt.Mean), text.Short(m.Output.Mean)),
			"Every latency is the time to the first token.")
	}
	if q := e.Service.RunQueue; q != nil {
		lines = append(lines, fmt.Sprintf("Requests queue for a core before the limiter. Reading one costs %v, and refusing it %v more.", q.Read, q.Refuse))
	}
	for i, part := range e.Parts() {
		var sentences []string
		if len(e.Endpoints) > 0 {
			sentences = append(sentences, "Endpoint "+part.Name+":")
		}
		if i > 0 {
			sentences = append(sentences, describeEndpoint(&e.Endpoints[i-1], part))
		}
		sentences = append(sentences, describeScoring(part)...)
		if len(sentences) > 0 {
			lines = append(lines, strings.Join(sentences, " "))
		}
	}
	if e.ScoreFrom > 0 {
		lines = append(lines, fmt.Sprintf("The totals leave out the first %v.", policy.Duration(e.ScoreFrom)))
	}
	return lines
}

func describeEndpoint(e *sim.Endpoint, part *sim.Scenario) string {
	servers, limiter := "Its own servers", "the main policy"
	if e.SharesServers() {
		servers = "Shared servers"
	}
	if e.Policy != nil {
		limiter = "policy " + e.Policy.Name
	}
	return fmt.Sprintf("%s, %s, capacity %s/s alone, %s a request when idle.",
		servers, limiter, text.Short(part.Capacity()), text.Latency(part.UnloadedMean().Seconds()))
}

func describeScoring(s *sim.Scenario) (sentences []string) {
	if deadline := cmp.Or(s.Deadline, s.Objectives().P99, s.Clients.Timeout); s.Service.Backlog.Deadline > 0 {
		sentences = append(sentences, fmt.Sprintf("Goodput is jobs finished within %v.", policy.Duration(s.Service.Backlog.Deadline)))
	} else if deadline > 0 {
		sentences = append(sentences, fmt.Sprintf("Goodput is answers within %v.", policy.Duration(deadline.Round(time.Microsecond))))
	}
	if slow := s.Clients.Slow; slow.Upload+slow.Download > 0 {
		sentences = append(sentences, fmt.Sprintf("%s of clients take %v of their own, which is not counted.",
			text.Percent(cmp.Or(slow.Share, 1)), policy.Duration(slow.Upload+slow.Download)))
	}
	return sentences
}
