package scenario

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// Assertions are bounds on a run. Each is nil if it is not asserted.
type Assertions struct {
	// MinGoodput and MaxRefused are shares of the requests offered.
	MinGoodput *Percent `json:"min_goodput"`
	MaxRefused *Percent `json:"max_refused"`
	// MaxLostGoodput is a share of what a clairvoyant limiter achieves.
	MaxLostGoodput *Percent         `json:"max_lost_goodput"`
	MaxP99         *policy.Duration `json:"max_p99"`
	// MaxViolation is the time spent over an objective.
	MaxViolation *policy.Duration `json:"max_violation"`
}

// Percent is a fraction that is written as 95%.
type Percent float64

// UnmarshalText accepts 0% to 100%.
func (p *Percent) UnmarshalText(text []byte) error {
	number, ok := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !ok || err != nil || !(value >= 0 && value <= 100) {
		return fmt.Errorf("%.40q is not a percentage from 0%% to 100%%", text)
	}
	*p = Percent(value / 100)
	return nil
}

func (p Percent) String() string { return fmt.Sprintf("%.4g%%", float64(p)*100) }

// Verdict is the outcome of one assertion.
type Verdict struct {
	Assertion string `json:"assertion"`
	Bound     string `json:"bound"`
	Got       string `json:"got"`
	Passed    bool   `json:"passed"`
}

// Check judges a run. The reference, from sim.Clairvoyant, is needed only for MaxLostGoodput.
func (a *Assertions) Check(r, reference *sim.Result) []Verdict {
	var all []Verdict
	judge := func(name string, bound, got fmt.Stringer, passed bool) {
		all = append(all, Verdict{name, bound.String(), got.String(), passed})
	}
	share := func(n int64) Percent { return Percent(float64(n) / float64(max(r.Offered, 1))) }
	if bound, got := a.MinGoodput, share(r.Good); bound != nil {
		judge("min_goodput", bound, got, got >= *bound)
	}
	if bound, got := a.MaxRefused, share(r.Refused); bound != nil {
		judge("max_refused", bound, got, got <= *bound)
	}
	if bound := a.MaxLostGoodput; bound != nil {
		got := Percent(r.Lost(reference))
		judge("max_lost_goodput", bound, got, got <= *bound)
	}
	if bound, got := a.MaxP99, time.Duration(r.P99*1e9); bound != nil {
		judge("max_p99", bound, got.Round(100*time.Microsecond), got <= time.Duration(*bound))
	}
	if bound, got := a.MaxViolation, time.Duration(r.ViolationSeconds)*time.Second; bound != nil {
		judge("max_violation", bound, got, got <= time.Duration(*bound))
	}
	return all
}
