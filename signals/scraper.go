package signals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/builtin"
	"github.com/flyball/flyball/policy"
)

const (
	// scrapeInterval gives the law a new reading at each of its steps.
	scrapeInterval = adaptive.Tick
	maxTargets     = 1000
	maxScrapes     = 64 // at once
)

// ScraperConfig says which agents to scrape. Only Targets is required.
type ScraperConfig struct {
	// Targets are HOST:PORT or URLs. The path defaults to /metrics. After "dns+", every address of the host is a target.
	Targets []string
	// HTTPConfigFile holds TLS, authentication and headers, in Prometheus's HTTP client format.
	HTTPConfigFile string
	// Timeout bounds each scrape. The default is 10s.
	Timeout time.Duration
	// Logger, if set, is told when a target goes down or comes back.
	Logger *slog.Logger
}

// Scraper reads the built-in signals straight from agents' metrics, with no Prometheus.
// It is safe for concurrent use.
type Scraper struct {
	*fetcher
	logger     *slog.Logger
	slots      *semaphore.Weighted
	lookupHost func(context.Context, string) ([]string, error)

	mu      sync.Mutex // guards these, and what is in them
	targets []*target
	groups  []*group
}

type target struct {
	// shown is url without a password.
	url, shown string
	// A target that DNS gave has its group, and its address.
	group   *group
	address string

	busy    bool
	started time.Time
	err     error
	history []scrape // oldest first
}

// NewScraper checks the configuration. It does not connect.
func NewScraper(cfg ScraperConfig) (*Scraper, error) {
	if len(cfg.Targets) == 0 || len(cfg.Targets) > maxTargets {
		return nil, fmt.Errorf("scraping needs from 1 to %d targets", maxTargets)
	}
	s := &Scraper{
		logger:     cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		slots:      semaphore.NewWeighted(maxScrapes),
		lookupHost: net.DefaultResolver.LookupHost,
	}
	for i, text := range cfg.Targets {
		text, many := strings.CutPrefix(text, dnsPrefix)
		u, err := parseURL(text)
		if err != nil {
			return nil, fmt.Errorf("scrape target %d %w", i+1, err)
		}
		if u.Path == "" || u.Path == "/" {
			u.Path = "/metrics"
		}
		if many {
			s.groups = append(s.groups, &group{url: u})
		} else {
			s.addLocked(newTarget(*u))
		}
	}
	var err error
	s.fetcher, err = newFetcher(cfg.HTTPConfigFile, cfg.Timeout)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Read gives a reading for every signal of every policy, by their names. PromQL signals are always missing.
// It waits at most half a second.
func (s *Scraper) Read(ctx context.Context, policies []policy.Policy) map[string]map[string]adaptive.Reading {
	wanted := map[string]bool{}
	for i := range policies {
		if policies[i].Adapt != nil {
			wanted[policies[i].Name] = true
		}
	}
	s.mu.Lock()
	jobs := s.lookupsLocked()
	for _, t := range s.targets {
		// The slack keeps a tick that comes slightly early from skipping a scrape.
		if len(wanted) > 0 && !t.busy && s.now().Sub(t.started) >= scrapeInterval*4/5 {
			t.busy, t.started = true, s.now()
			jobs = append(jobs, func(ctx context.Context) { s.refresh(ctx, t, wanted) })
		}
	}
	s.mu.Unlock()

	s.run(ctx, jobs)

	s.mu.Lock()
	defer s.mu.Unlock()
	all, live := readings{}, s.liveAgentsLocked()
	for i := range policies {
		name := policies[i].Name
		for _, signal := range policies[i].Signals() {
			all.set(name, signal.Name, live.reading(name, signal))
		}
	}
	return all
}

// liveAgentsLocked gathers the targets whose samples count. One failed scrape does not drop a target, because
// an overloaded agent is the likeliest to miss one.
func (s *Scraper) liveAgentsLocked() liveAgents {
	live := liveAgents{now: s.now()}
	var newest time.Time
	for _, t := range s.targets {
		if n := len(t.history); n > 0 && t.history[n-1].at.After(newest) {
			newest = t.history[n-1].at
		}
	}
	window := builtin.RateWindow(scrapeInterval)
	for _, t := range s.targets {
		horizon := newest
		if t.err != nil {
			horizon, live.failure = live.now, clip(fmt.Sprintf("scraping %s: %v", t.shown, t.err))
		}
		if n := len(t.history); n > 0 && horizon.Sub(t.history[n-1].at) <= window {
			live.agents = append(live.agents, t.history)
		}
	}
	return live
}

func (s *Scraper) refresh(ctx context.Context, t *target, wanted map[string]bool) {
	latest, err := s.scrape(ctx, t.url, wanted)
	err = s.explain(err)
	switch {
	case ctx.Err() != nil:
	case err != nil && t.err == nil: // only this refresh writes t.err
		s.logger.Warn("Scrape target is down", "target", t.shown, "err", clip(err.Error()))
	case err == nil && t.err != nil:
		s.logger.Info("Scrape target is back", "target", t.shown)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.busy, t.err = false, err
	if err != nil {
		return
	}
	// Keep the window, and the sample before this one even if a slow scrape has put it outside.
	window := builtin.RateWindow(scrapeInterval)
	t.history = append(t.history, latest)
	for latest.at.Sub(t.history[0].at) > window+s.timeout || len(t.history) > 2 && latest.at.Sub(t.history[0].at) > window {
		t.history = t.history[1:]
	}
}

func (s *Scraper) scrape(ctx context.Context, url string, wanted map[string]bool) (scrape, error) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return scrape{}, err
	}
	defer s.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return scrape{}, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	at := s.now()
	response, err := s.client.Do(request)
	if err != nil {
		return scrape{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return scrape{}, errors.New("HTTP " + response.Status)
	}
	policies, err := parseMetrics(response.Body, wanted)
	return scrape{at, policies}, err
}
