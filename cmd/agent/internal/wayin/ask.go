package wayin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

// MaxPolicies is the most that one request may ask about, which bounds the work that it can cause.
const MaxPolicies = 100

var errCost = fmt.Errorf("cost must be a number above 0 and at most %g", limiter.MaxAmount)

// CheckCost refuses a cost that a caller may not give.
func CheckCost(cost float64) error {
	if cost == 0 || !limiter.ValidAmount(cost) {
		return errCost
	}
	return nil
}

// ParseCost reads the parameter cost.
func ParseCost(text string) (float64, error) {
	cost, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errCost
	}
	return cost, CheckCost(cost)
}

// ParsePriority reads the parameter priority.
func ParsePriority(text string) (limiter.Priority, error) {
	priority, ok := limiter.ParsePriority(text)
	if !ok {
		return priority, errors.New("priority must be low, normal, high or critical")
	}
	return priority, nil
}

// UnknownParameter is the error for a name that is not among those known.
func UnknownParameter(name string, known ...string) error {
	return fmt.Errorf("unknown parameter %s; %s", strictyaml.Quote(name), strictyaml.Suggest(name, known...))
}

// Tightest picks the verdict that speaks for all: the refusal with the longest wait, or else the least remaining.
func Tightest(verdicts []agent.Verdict) (best int) {
	for i, v := range verdicts {
		switch b := verdicts[best]; {
		case v.Refused() && (!b.Refused() || v.Wait > b.Wait), !b.Refused() && v.Remaining < b.Remaining:
			best = i
		}
	}
	return best
}
