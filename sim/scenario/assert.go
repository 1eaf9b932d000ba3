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
	// Endpoints bound single endpoints. The fields above are of all requests together.
	Endpoints []EndpointAssertions `json:"endpoints"`
}

// EndpointAssertions are bounds on one endpoint's requests. The fields are those of Assertions.
type EndpointAssertions struct {
	Name         string           `json:"name" strict:"required"`
	MinGoodput   *Percent         `json:"min_goodput"`
	MaxRefused   *Percent         `json:"max_refused"`
	MaxP99       *policy.Duration `json:"max_p99"`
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
	// Endpoint is empty for an assertion on all requests.
	Endpoint  string `json:"endpoint,omitempty"`
	Assertion string `json:"assertion"`
	Bound     string `json:"bound"`
	Got       string `json:"got"`
	Passed    bool   `json:"passed"`
}

// Check judges a run. The reference, from sim.Clairvoyant, is needed only for MaxLostGoodput.
func (a *Assertions) Check(r, reference *sim.Result) []Verdict {
	var lost Percent
	if a.MaxLostGoodput != nil {
		lost = Percent(r.Lost(reference))
	}
	all := a.judge(&r.Outcome, lost)
	for _, e := range a.Endpoints {
		outcome := &r.Outcome // that of the main endpoint, if it is the only one
		for i := range r.Endpoints {
			if r.Endpoints[i].Endpoint == e.Name {
				outcome = &r.Endpoints[i]
			}
		}
		bounds := Assertions{MinGoodput: e.MinGoodput, MaxRefused: e.MaxRefused, MaxP99: e.MaxP99, MaxViolation: e.MaxViolation}
		all = append(all, bounds.judge(outcome, 0)...)
	}
	return all
}

func (a *Assertions) judge(o *sim.Outcome, lost Percent) (all []Verdict) {
	judge := func(name string, bound, got any, passed bool) {
		all = append(all, Verdict{o.Endpoint, name, fmt.Sprint(bound), fmt.Sprint(got), passed})
	}
	if bound, got := a.MinGoodput, Percent(o.Share(o.Good)); bound != nil {
		judge("min_goodput", bound, got, got >= *bound)
	}
	if bound, got := a.MaxRefused, Percent(o.Share(o.Refused)); bound != nil {
		judge("max_refused", bound, got, got <= *bound)
	}
	if bound := a.MaxLostGoodput; bound != nil {
		judge("max_lost_goodput", bound, lost, lost <= *bound)
	}
	if bound, got := a.MaxP99, time.Duration(o.P99*1e9); bound != nil && o.Answered() {
		judge("max_p99", bound, got.Round(100*time.Microsecond), got <= time.Duration(*bound))
	} else if bound != nil {
		judge("max_p99", bound, "no answers", false)
	}
	if bound, got := a.MaxViolation, time.Duration(o.ViolationSeconds)*time.Second; bound != nil {
		judge("max_violation", bound, got, got <= time.Duration(*bound))
	}
	return all
}
