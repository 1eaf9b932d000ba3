package rls

import (
	"fmt"
	"net/http"
	"text/tabwriter"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/watch"
)

// rules is a configuration whose policies the agent has.
type rules struct {
	envoyconfig.Config
	limits map[string]*currentLimit // by policy
}

// Follow loads rules. Until the watcher is closed it loads them again when they change, and keeps
// the old ones if the new have a mistake.
func (s *Service) Follow(source *envoyconfig.Source) (*watch.FileWatcher, error) {
	files, err := watch.Path(source.Path, s.options.Log, source.Load, s.apply)
	if err != nil {
		return nil, err
	}
	promauto.With(s.options.Registerer).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "flyball_envoy_config_last_reload_successful", Help: "Whether the files of --envoy.config are the ones in force.",
	}, func() float64 {
		if files.Invalid() {
			return 0
		}
		return 1
	})
	return files, nil
}

// apply adds the new policies before it removes the old, so that every request finds its rule's.
func (s *Service) apply(config *envoyconfig.Config) error {
	next := &rules{*config, map[string]*currentLimit{}}
	var policies []policy.Policy
	for _, r := range config.Rules {
		if r.Unlimited {
			continue
		}
		p := s.windowPolicy(r.ID, policy.Rate{Count: float64(r.RequestsPerUnit), Period: s.window(r.Unit)}, r.PerValue)
		if r.Shadow {
			p.Mode = policy.Shadow
		}
		policies = append(policies, p)
		next.limits[r.ID] = &currentLimit{Name: r.Name, RequestsPerUnit: r.RequestsPerUnit, Unit: r.Unit}
	}
	if err := s.agent.PutPolicies(policies...); err != nil {
		return err
	}
	var gone []string
	for name := range s.rules.Swap(next).limits {
		if next.limits[name] == nil {
			gone = append(gone, name)
		}
	}
	s.agent.RemovePolicies(gone...)
	s.options.Log.Info("Loaded the rate limit configuration", "limits", len(config.Rules))
	return nil
}

// window is the period of a rule's or an override's unit, or zero if there is no such unit.
func (s *Service) window(unit envoyconfig.Unit) time.Duration {
	if s.options.CalendarMonth && unit == rlsv3.RateLimitResponse_RateLimit_MONTH {
		return policy.Month
	}
	return envoyconfig.Window(unit)
}

// windowPolicy counts in fixed windows, as envoyproxy/ratelimit does.
func (s *Service) windowPolicy(name string, rate policy.Rate, keyed bool) policy.Policy {
	p := policy.Policy{Name: name, Rate: rate, Algorithm: limiter.FixedWindow, Scope: policy.Instance}
	if s.options.Redis {
		p.Scope = policy.Redis
	}
	if keyed {
		p.Key, p.MaxKeys = policy.Source{Kind: policy.FromCaller}, s.options.MaxKeys
	}
	return p
}

// planRule reads a descriptor in a domain of the rules.
func (s *Service) planRule(c *check, rules *rules, domain *envoyconfig.Domain, entries []*entry) {
	c.rule, c.request.Key = domain.Match(entries)
	if c.rule != nil && !c.rule.Unlimited {
		c.limiter, _ = s.agent.Lookup(c.rule.ID)
		c.limit, c.window = rules.limits[c.rule.ID], s.window(c.rule.Unit)
	}
}

// serveRules says which rule each policy in the metrics stands for.
func (s *Service) serveRules(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "POLICY\tLIMIT\tSHADOW\tRULE")
	for _, r := range s.rules.Load().Rules {
		name, limit := "-", "unlimited"
		if !r.Unlimited {
			name, limit = r.ID, policy.Rate{Count: float64(r.RequestsPerUnit), Period: s.window(r.Unit)}.String()
		}
		fmt.Fprintf(table, "%s\t%s\t%t\t%s\n", name, limit, r.Shadow, r.Where)
	}
	_ = table.Flush()
}
