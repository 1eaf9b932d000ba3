package suite

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/rivals"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/sim"
)

// These are multiples of a model server's capacity.
const overloadedChat, healthyChat = 3, 0.5

// StreamsReport is flyball against fixed thresholds, on model servers at three times their capacity.
type StreamsReport struct {
	Version int          `json:"version"`
	Servers []Server     `json:"servers"`
	Chats   []ChatReport `json:"chats"`
}

// ChatReport is all laws on one Chat.
type ChatReport struct {
	Name string `json:"name"`
	// Capacity is that of each server, in requests a second, and Target its objective in seconds.
	Capacity []float64 `json:"capacity"`
	Target   []float64 `json:"target_seconds"`
	// HealthyRefused is the share that flyball refuses on each server at half its capacity,
	// under a target of twice the p99 that no limiter gives there.
	HealthyRefused []float64   `json:"healthy_refused"`
	Laws           []StreamLaw `json:"laws"`
}

// StreamLaw is how one law did on each server.
type StreamLaw struct {
	Name        string    `json:"name"`
	LostGoodput []float64 `json:"lost_goodput"`
	// P99 is that of the time to first token, over the target.
	P99 []float64 `json:"p99_over_target"`
}

// Lost is the mean lost goodput.
func (l *StreamLaw) Lost() float64 { return average(l.LostGoodput) }

// Missed counts the servers that were over their target.
func (l *StreamLaw) Missed() (servers int) {
	for _, p99 := range l.P99 {
		if p99 > 1 {
			servers++
		}
	}
	return servers
}

func average(values []float64) (mean float64) {
	for _, v := range values {
		mean += v / float64(len(values))
	}
	return mean
}

// CompareStreams plays each chat on each server. The thresholds are tuned in hindsight, on these very runs.
func CompareStreams(ctx context.Context, chats []Chat, servers []Server, seed uint64, progress func(done int64)) (*StreamsReport, error) {
	gauges, count := rivals.DefaultThresholds()
	names := []string{"flyball", "flyball, with no sizes", "llm-d: " + gauges.String(), "llm-d: " + count.String()}
	laws := []sim.Law{sim.Flyball{}, sim.Flyball{NoSizes: true}, gauges, count}
	untuned := len(laws)
	for _, t := range rivals.ThresholdGrid() {
		names, laws = append(names, t.String()), append(laws, t)
	}
	report := &StreamsReport{Version: 1, Servers: servers}
	each := func() []float64 { return make([]float64, len(servers)) }
	for _, c := range chats {
		r := ChatReport{Name: c.Name, Capacity: each(), Target: each(), HealthyRefused: each()}
		for _, name := range names {
			r.Laws = append(r.Laws, StreamLaw{name, each(), each()})
		}
		report.Chats = append(report.Chats, r)
	}
	err := inParallel(ctx, len(chats)*len(servers), progress, func(ctx context.Context, i int) error {
		chat, server := i/len(servers), i%len(servers)
		return report.Chats[chat].run(ctx, &chats[chat], servers[server], server, laws, sim.Options{Seed: seed + uint64(server)})
	})
	if err != nil {
		return nil, err
	}
	for i := range report.Chats {
		r := &report.Chats[i]
		r.Laws = slices.Concat(r.Laws[:untuned], bestTunings(r.Laws[untuned:]))
	}
	return report, nil
}

// run fills in the figures of one server, which has the index i.
func (r *ChatReport) run(ctx context.Context, c *Chat, server Server, i int, laws []sim.Law, opts sim.Options) error {
	s, capacity, err := c.scenario(ctx, server, overloadedChat)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	r.Capacity[i], r.Target[i] = capacity, s.Policy.Target().Seconds()
	reference, err := sim.Clairvoyant(ctx, s, opts)
	if err != nil {
		return err
	}
	for j, law := range laws {
		result, err := sim.Run(ctx, s, law, opts)
		if err != nil {
			return err
		}
		r.Laws[j].LostGoodput[i], r.Laws[j].P99[i] = result.Lost(reference), result.P99/r.Target[i]
	}
	s.Arrivals = c.play(healthyChat * capacity)
	r.HealthyRefused[i], err = refusedWhenHealthy(ctx, *s, opts)
	return err
}

func refusedWhenHealthy(ctx context.Context, s sim.Scenario, opts sim.Options) (float64, error) {
	free, err := sim.Run(ctx, &s, sim.Unlimited{}, opts)
	if err != nil {
		return 0, err
	}
	s.Policy = firstToken(times(sec, 2*free.P99))
	limited, err := sim.Run(ctx, &s, sim.Flyball{}, opts)
	if err != nil {
		return 0, err
	}
	return limited.Share(limited.Refused), nil
}

// bestTunings gives the one that loses least, the one that misses the target on the fewest servers, and the best for each server.
func bestTunings(grid []StreamLaw) []StreamLaw {
	least, safest := grid[0], grid[0]
	each := StreamLaw{"tuned for each server", slices.Clone(least.LostGoodput), slices.Clone(least.P99)}
	for _, l := range grid {
		if l.Lost() < least.Lost() {
			least = l
		}
		if l.Missed() < safest.Missed() || l.Missed() == safest.Missed() && l.Lost() < safest.Lost() {
			safest = l
		}
		for i, lost := range l.LostGoodput {
			if lost < each.LostGoodput[i] {
				each.LostGoodput[i], each.P99[i] = lost, l.P99[i]
			}
		}
	}
	least.Name, safest.Name = "tuned for goodput: "+least.Name, "tuned for the target: "+safest.Name
	return []StreamLaw{least, safest, each}
}

// WriteTable writes, for each chat, a row for each server and then one for each law.
func (r *StreamsReport) WriteTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	percent := func(share float64) string { return text.FixedPercent(share, 2) }
	for _, c := range r.Chats {
		fmt.Fprintf(w, "%s, at three times capacity\n\nPREFILL/s\tSTEP\tCACHE\tBATCH\tCAPACITY/s\tTARGET\tFLYBALL LOST\tP99/TARGET\tREFUSED WHEN HEALTHY\n", c.Name)
		for i, s := range r.Servers {
			fmt.Fprintf(w, "%.0f\t%v\t%d\t%d\t%.1f\t%s\t%s\t%.2f\t%s\n", s.Prefill, s.Step.Round(time.Millisecond), s.Cache, s.Batch,
				c.Capacity[i], text.Latency(c.Target[i]), percent(c.Laws[0].LostGoodput[i]), c.Laws[0].P99[i], percent(c.HealthyRefused[i]))
		}
		fmt.Fprintln(w, "\nLAW\tLOST\tWORST\tTARGET MISSED ON\tWORST P99/TARGET")
		for _, l := range c.Laws {
			fmt.Fprintf(w, "%s\t%s\t%s\t%d of %d\t%.2f\n", l.Name, percent(l.Lost()), percent(slices.Max(l.LostGoodput)), l.Missed(), len(r.Servers), slices.Max(l.P99))
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}
