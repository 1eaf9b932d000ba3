package rls

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/internal/handle"
)

const (
	// maxRequestBytes has room for Envoy's 60 KiB of headers in each of many descriptors. It must be
	// generous, because Envoy admits a request whose call fails.
	maxRequestBytes = 1 << 20
	maxHeaderBytes  = 64 << 10
	maxDescriptors  = 100
	maxEntries      = 32
)

// Options are a Service's settings.
type Options struct {
	// Redis keeps the counts of rules and overrides in the agent's Redis.
	Redis bool
	// MaxKeys caps the values remembered for each rule. Zero means caps.DefaultKeys.
	MaxKeys int
	// CalendarMonth makes the unit month one of UTC's calendar, in place of 30 days.
	CalendarMonth bool
	// Shadow makes every overall code OK.
	Shadow     bool
	Registerer prometheus.Registerer
	Log        *slog.Logger
}

// Service answers ShouldRateLimit. It is safe for concurrent use. Make one with New.
type Service struct {
	agent   *agent.Agent
	options Options
	way     *wayin.Way
	rules   atomic.Pointer[rules]

	overridesMu sync.Mutex // held to add a window
	overrides   sync.Map   // a window's length to its *agent.Limiter
	windows     int        // how many overrides holds

	ok, overLimit, invalid, unmatched prometheus.Counter
}

// New makes a Service that knows the agent's policies. Follow gives it rules as well.
func New(a *agent.Agent, o Options) *Service {
	metrics := promauto.With(o.Registerer)
	requests := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "flyball_rls_requests_total", Help: "Calls to the rate limit service, by their result before --rls.shadow.",
	}, []string{"result"})
	s := &Service{
		agent: a, options: o, way: &wayin.Way{Log: o.Log, Name: "Envoy's rate limit service", TakesKeys: true},
		ok: requests.WithLabelValues("ok"), overLimit: requests.WithLabelValues("over_limit"), invalid: requests.WithLabelValues("invalid"),
		unmatched: metrics.NewCounter(prometheus.CounterOpts{
			Name: "flyball_rls_unmatched_descriptors_total", Help: "Descriptors that met no policy or rule, and so were not limited.",
		}),
	}
	s.rules.Store(&rules{})
	return s
}

// ShouldRateLimit implements rlsv3.RateLimitServiceServer. Its errors never quote the request.
func (s *Service) ShouldRateLimit(_ context.Context, req *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	checks, err := s.plan(req)
	if err != nil {
		s.invalid.Inc()
		return nil, err
	}
	decideAll(checks)
	refused := refuses(checks)
	resp := &rlsv3.RateLimitResponse{OverallCode: code(refused && !s.options.Shadow), Statuses: make([]*descriptorStatus, len(checks))}
	for i := range checks {
		if refused {
			checks[i].takeBack()
		}
		resp.Statuses[i] = checks[i].status()
	}
	if refused {
		s.overLimit.Inc()
	} else {
		s.ok.Inc()
	}
	return resp, nil
}

// plan makes a check of each descriptor, and charges nothing.
func (s *Service) plan(req *rlsv3.RateLimitRequest) ([]check, error) {
	switch {
	case req.GetDomain() == "":
		return nil, invalidf("the domain is empty")
	case len(req.Descriptors) == 0 || len(req.Descriptors) > maxDescriptors:
		return nil, invalidf("there must be from 1 to %d descriptors", maxDescriptors)
	}
	rules := s.rules.Load()
	domain := rules.Domain(req.Domain)
	checks := make([]check, len(req.Descriptors))
	for i, d := range req.Descriptors {
		c := &checks[i]
		c.readHits(req, d)
		var err error
		switch {
		case len(d.GetEntries()) > maxEntries:
			err = invalidf("a descriptor has more than %d entries", maxEntries)
		case domain == nil:
			s.planPolicy(c, d)
		case d.GetLimit() != nil:
			err = s.planOverride(c, req.Domain, d)
		default:
			s.planRule(c, rules, domain, d.GetEntries())
		}
		if err != nil {
			return nil, err
		}
		if c.limiter == nil && c.rule == nil {
			s.unmatched.Inc()
		}
	}
	dropReplaced(checks)
	return checks, nil
}

type entry = ratelimitv3.RateLimitDescriptor_Entry

// dropReplaced turns off each rule that another in the request replaces. One that is replaced
// still replaces others, as in envoyproxy/ratelimit.
func dropReplaced(checks []check) {
	for i := range checks {
		if by := checks[i].rule; by != nil && len(by.Replaces) > 0 {
			for j := range checks {
				if c := &checks[j]; c.rule != nil && slices.Contains(by.Replaces, c.rule.Name) {
					c.limiter = nil
				}
			}
		}
	}
}

func decideAll(checks []check) {
	if len(checks) == 1 {
		checks[0].decide()
		return
	}
	handle.Together(len(checks), func(i int) handle.Limiter {
		if checks[i].limiter == nil {
			return nil
		}
		return checks[i].limiter
	}, func(i int) { checks[i].decide() })
}

// refuses is true if any ordinary check is over its limit, or if there are quotas and all of them are.
func refuses(checks []check) bool {
	var quotas, spent int
	for i := range checks {
		c := &checks[i]
		quota := c.limiter != nil && c.rule != nil && c.rule.Quota
		if quota {
			quotas++
		}
		if c.over {
			spent++
			if !quota {
				return true
			}
		}
	}
	return quotas > 0 && spent == quotas
}

func invalidf(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
