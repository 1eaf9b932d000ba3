package signals

import (
	"fmt"

	"github.com/flyball/flyball/internal/builtin"
)

// SetCluster leaves agents that say they are of another cluster out of the built-in signals and of Offered.
func (p *Prometheus) SetCluster(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cluster = cluster(id)
}

// cluster is the id that a controller's own agents export. The zero value takes every agent.
type cluster string

// only drops other clusters' agents from an expression that has a series for each agent. It matches
// on the labels that scraping adds, whatever those are. An agent too old to name its cluster stays, and
// so does one that has just joined this one.
func (c cluster) only(perAgent string) string {
	if c == "" {
		return perAgent
	}
	return fmt.Sprintf("((%[1]s) unless ignoring (policy, le, reason, flyball_shadowed, %[2]s) "+
		"(last_over_time(%[3]s{%[2]s!=%[4]q}[%[5]v]) unless ignoring (%[2]s) last_over_time(%[3]s{%[2]s=%[4]q}[%[5]v])))",
		perAgent, builtin.ClusterLabel, builtin.InfoMetric, string(c), lookback)
}
