package signals

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/semaphore"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/internal/promapi"
	"github.com/flyball/flyball/policy"
)

// maxQueries is how many PromQL signals are fetched at once. Prometheus runs 20 queries by default.
const maxQueries = 8

// PrometheusConfig says where Prometheus is. Only URL is required.
type PrometheusConfig struct {
	// URL may have a path prefix, as Mimir's /prometheus does.
	URL string
	// HTTPConfigFile holds TLS, authentication and headers, in Prometheus's HTTP client format.
	HTTPConfigFile string
	// Matcher, such as cluster="eu", is added to the selectors of the built-in signals.
	Matcher string
	// Timeout bounds each query. The default is 10s.
	Timeout time.Duration
}

// Prometheus reads signals from a Prometheus, or a server with the same query API.
// It is safe for concurrent use.
type Prometheus struct {
	*fetcher
	api     v1.API
	matcher string
	slots   *semaphore.Weighted

	mu      sync.Mutex
	feeds   map[feedKey]*feed
	cluster cluster
}

// NewPrometheus checks the configuration. It does not connect.
func NewPrometheus(cfg PrometheusConfig) (*Prometheus, error) {
	address, err := parseURL(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("the Prometheus URL %w", err)
	}
	matcher, err := parseMatcher(cfg.Matcher)
	if err != nil {
		return nil, err
	}
	f, err := newFetcher(cfg.HTTPConfigFile, cfg.Timeout)
	if err != nil {
		return nil, err
	}
	client, err := promapi.New(api.Config{Address: address.String(), Client: f.client})
	if err != nil {
		return nil, err
	}
	return &Prometheus{fetcher: f, api: client, matcher: matcher, slots: semaphore.NewWeighted(maxQueries)}, nil
}

// Read gives a reading for every signal of every policy, by their names. It waits at most half a second.
func (p *Prometheus) Read(ctx context.Context, policies []policy.Policy) map[string]map[string]adaptive.Reading {
	p.mu.Lock()
	feeds, uses := p.plan(policies, p.feeds)
	p.feeds = feeds
	var jobs []func(context.Context)
	for _, f := range feeds {
		if !f.busy && !p.now().Before(f.due) {
			f.busy = true
			jobs = append(jobs, func(ctx context.Context) { p.refresh(ctx, f) })
		}
	}
	p.mu.Unlock()

	p.run(ctx, jobs)

	p.mu.Lock()
	defer p.mu.Unlock()
	all := readings{}
	for _, u := range uses {
		r, _ := u.feed.reading(u.policy, p.now())
		all.set(u.policy, u.signal, r)
	}
	return all
}

// use ties one signal of one policy to the feed that answers it.
type use struct {
	policy, signal string
	feed           *feed
}

// plan gives one feed for each built-in signal, however many policies use it, and one for each
// distinct query. Those in known are kept, with what they have learned. It needs mu.
func (p *Prometheus) plan(policies []policy.Policy, known map[feedKey]*feed) (map[feedKey]*feed, []use) {
	users := map[string][]string{}
	for i := range policies {
		for _, s := range policies[i].Signals() {
			users[s.Name] = append(users[s.Name], regexp.QuoteMeta(policies[i].Name))
		}
	}
	builtins := map[string]feedKey{}
	for _, b := range builtin.All() {
		name := b.Name
		slices.Sort(users[name]) // or the same policies in another order would start a new feed
		builtins[name] = feedKey{builtin: name, cluster: p.cluster, text: fmt.Sprintf("%s=~%q%s", policyLabel, strings.Join(users[name], "|"), p.matcher)}
	}
	feeds := map[feedKey]*feed{}
	var uses []use
	for i := range policies {
		for _, s := range policies[i].Signals() {
			key := feedKey{text: s.Query}
			if s.Query == "" {
				key = builtins[s.Name]
			}
			feeds[key] = cmp.Or(feeds[key], known[key])
			if feeds[key] == nil {
				feeds[key] = newFeed(key)
			}
			uses = append(uses, use{policies[i].Name, s.Name, feeds[key]})
		}
	}
	return feeds, uses
}

func (p *Prometheus) refresh(ctx context.Context, f *feed) {
	// The three built-in feeds take no slot, so slow PromQL signals cannot starve them.
	// Acquire fails only when ctx has ended, which fails the queries too.
	if f.builtin == "" && p.slots.Acquire(ctx, 1) == nil {
		defer p.slots.Release(1)
	}
	latest := p.fetch(ctx, f)
	p.mu.Lock()
	defer p.mu.Unlock()
	f.latest, f.due, f.busy = latest, latest.asked.Add(f.pause(latest)), false
}

// query evaluates at a time, or by the server's clock if that is zero.
func (p *Prometheus) query(ctx context.Context, query string, at time.Time) (model.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	value, warnings, _, err := p.api.Query(ctx, query, at, v1.WithTimeout(p.timeout))
	return p.whole(value, warnings, err)
}

// whole refuses an answer that may have left something out.
func (p *Prometheus) whole(value model.Value, warnings v1.Warnings, err error) (model.Value, error) {
	if err != nil {
		return nil, p.explain(err)
	}
	for _, warning := range warnings {
		// A warning means that data was left out, except that some servers file style hints here too.
		if !strings.HasPrefix(warning, "PromQL info:") {
			return nil, fmt.Errorf("the answer may be partial: %s", warning)
		}
	}
	if value == nil {
		return nil, fmt.Errorf("%s: the answer has no result", v1.ErrBadResponse)
	}
	return value, nil
}

// instant is query for what should be a vector. A scalar counts as one series.
func (p *Prometheus) instant(ctx context.Context, query string, at time.Time) (model.Vector, error) {
	value, err := p.query(ctx, query, at)
	if err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case model.Vector:
		return v, nil
	case *model.Scalar:
		return model.Vector{{Value: v.Value, Timestamp: v.Timestamp}}, nil
	}
	return nil, fmt.Errorf("the query gives a %v, not a number; reduce a range with rate() or avg_over_time()", value.Type())
}
