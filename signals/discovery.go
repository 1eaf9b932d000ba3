package signals

import (
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"time"
)

const (
	// dnsPrefix marks a target whose host name stands for every address that it resolves to.
	dnsPrefix = "dns+"
	// resolveEvery is how soon a new agent is scraped, beyond what DNS itself caches.
	resolveEvery = 5 * time.Second
)

// group is the agents behind one name, such as that of a headless Service.
type group struct {
	url     *url.URL
	busy    bool
	started time.Time
}

func newTarget(u url.URL) *target {
	return &target{url: u.String(), shown: u.Scheme + "://" + u.Host + u.Path}
}

// addLocked ignores a target that is already there, or is one too many.
func (s *Scraper) addLocked(added *target) {
	if len(s.targets) < maxTargets && !slices.ContainsFunc(s.targets, func(t *target) bool { return t.url == added.url }) {
		s.targets = append(s.targets, added)
	}
}

// lookupsLocked gives a job for each group that is due.
func (s *Scraper) lookupsLocked() (jobs []func(context.Context)) {
	for _, g := range s.groups {
		if !g.busy && s.now().Sub(g.started) >= resolveEvery {
			g.busy, g.started = true, s.now()
			jobs = append(jobs, func(ctx context.Context) { s.resolve(ctx, g) })
		}
	}
	return jobs
}

// resolve makes a group's targets those that DNS gives. While DNS fails they stay as they are.
func (s *Scraper) resolve(ctx context.Context, g *group) {
	lookup, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	addresses, err := s.lookupHost(lookup, g.url.Hostname())
	s.mu.Lock()
	defer s.mu.Unlock()
	g.busy = false
	// A Service with no pods has no name.
	if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
		if ctx.Err() == nil {
			s.logger.Warn("Could not look up scrape targets", "err", err)
		}
		return
	}
	s.targets = slices.DeleteFunc(s.targets, func(t *target) bool { return t.group == g && !slices.Contains(addresses, t.address) })
	for _, address := range addresses {
		u := *g.url
		u.Host = net.JoinHostPort(address, g.url.Port())
		t := newTarget(u)
		t.group, t.address = g, address
		s.addLocked(t)
	}
}
