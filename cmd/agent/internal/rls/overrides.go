package rls

import (
	"fmt"
	"math"
	"strconv"
	"time"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/envoyconfig"
	"github.com/flyball/flyball/policy"
)

// A descriptor may bring its own limit, and there may be as many of those as there are customers.
// So all limits with the same window share one policy, and a hit under a limit of N costs an Nth of
// that policy's allowance.
const (
	// overrideAllowance is large so that a whole-number cost is exact for limits up to ten million,
	// and within 0.005% for the rest.
	overrideAllowance = 1e14
	maxWindows        = 64
	longestWindow     = 366 * 24 * time.Hour
)

// planOverride reads a descriptor that brings its own limit.
func (s *Service) planOverride(c *check, domain string, d *ratelimitv3.RateLimitDescriptor) (err error) {
	// The two enums number their units alike.
	c.limit = &currentLimit{RequestsPerUnit: d.Limit.RequestsPerUnit, Unit: envoyconfig.Unit(d.Limit.Unit), UnitMultiplier: d.Limit.UnitMultiplier}
	unit, times := envoyconfig.Window(c.limit.Unit), time.Duration(max(1, d.Limit.UnitMultiplier.GetValue()))
	if unit == 0 || times > longestWindow/unit {
		return invalidf("a descriptor's limit needs a unit, and a period of at most 366 days")
	}
	c.window = unit * times
	if times == 1 {
		c.window = s.window(c.limit.Unit)
	}
	c.hitCost = 2 * overrideAllowance // under a limit of zero, no hit fits
	if n := c.limit.RequestsPerUnit; n > 0 {
		c.hitCost = math.Floor((overrideAllowance - 1) / float64(n)) // less one, for rounding in the policy's rate
	}
	key := strconv.AppendUint(make([]byte, 0, 128), uint64(c.limit.RequestsPerUnit), 10)
	key = envoyconfig.AppendKey(append(key, '/'), domain)
	for _, e := range d.Entries {
		key = envoyconfig.AppendKey(envoyconfig.AppendKey(key, e.GetKey()), e.GetValue())
	}
	c.request.Key = string(key)
	c.limiter, err = s.overrideLimiter(c.window)
	return err
}

// overrideLimiter returns the limiter for a window, and adds its policy on first use.
func (s *Service) overrideLimiter(window time.Duration) (*agent.Limiter, error) {
	if l, ok := s.overrides.Load(window); ok {
		return l.(*agent.Limiter), nil
	}
	s.overridesMu.Lock()
	defer s.overridesMu.Unlock()
	name := fmt.Sprintf("envoy-override.%v", policy.Duration(window))
	if window == policy.Month {
		name = "envoy-override.month"
	}
	if _, ok := s.overrides.Load(window); !ok {
		if s.windows == maxWindows {
			return nil, status.Errorf(codes.ResourceExhausted, "descriptors' limits have used more than %d different periods", maxWindows)
		}
		if err := s.agent.PutPolicies(s.windowPolicy(name, policy.Rate{Count: overrideAllowance, Period: window}, true)); err != nil {
			return nil, status.Error(codes.Internal, err.Error())
		}
		s.windows++
		s.overrides.Store(window, s.agent.Limiter(name))
	}
	return s.agent.Limiter(name), nil
}
