package scenario

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// assertions are bounds on a run. Each is nil if it is not asserted.
type assertions struct {
	// MinGoodput and MaxRefused are shares of the requests offered.
	MinGoodput *percent `json:"min_goodput"`
	MaxRefused *percent `json:"max_refused"`
	// MaxLostGoodput is a share of what a clairvoyant limiter achieves.
	MaxLostGoodput *percent         `json:"max_lost_goodput"`
	MaxP99         *policy.Duration `json:"max_p99"`
	// MaxViolation is the time spent over an objective.
	MaxViolation *policy.Duration `json:"max_violation"`
	// Endpoints bound single endpoints. The fields above are of all requests together.
	Endpoints []endpointAssertions `json:"endpoints"`
}

// endpointAssertions are bounds on one endpoint's requests. The fields are those of assertions.
type endpointAssertions struct {
	Name         string           `json:"name" strict:"required"`
	MinGoodput   *percent         `json:"min_goodput"`
	MaxRefused   *percent         `json:"max_refused"`
	MaxP99       *policy.Duration `json:"max_p99"`
	MaxViolation *policy.Duration `json:"max_violation"`
}

// percent is a fraction that is written as 95%.
type percent float64

// UnmarshalText accepts 0% to 100%.
func (p *percent) UnmarshalText(text []byte) error {
	number, ok := strings.CutSuffix(string(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if !ok || err != nil || !(value >= 0 && value <= 100) {
		return fmt.Errorf("%.40q is not a percentage from 0%% to 100%%", text)
	}
	*p = percent(value / 100)
	return nil
}

func (p percent) String() string { return fmt.Sprintf("%.4g%%", float64(p)*100) }

// Verdict is the outcome of one assertion.
type Verdict struct {
	// Endpoint is empty for an assertion on all requests.
	Endpoint  string `json:"endpoint,omitempty"`
	Assertion string `json:"assertion"`
	Bound     string `json:"bound"`
	Got       string `json:"got"`
	Passed    bool   `json:"passed"`
}

// NeedsReference reports whether an assertion compares a run with that of a clairvoyant limiter.
func (f *File) NeedsReference() bool { return f.assert.MaxLostGoodput != nil }

// Check judges a run by the file's assertions. The reference may be nil unless NeedsReference.
func (f *File) Check(r, reference *sim.Result) []Verdict {
	a := &f.assert
	var lost percent
	if f.NeedsReference() {
		lost = percent(r.Lost(reference))
	}
	all := a.judge(&r.Outcome, lost)
	for _, e := range a.Endpoints {
		outcome := &r.Outcome // that of the main endpoint, if it is the only one
		for i := range r.Endpoints {
			if r.Endpoints[i].Endpoint == e.Name {
				outcome = &r.Endpoints[i]
			}
		}
		bounds := assertions{MinGoodput: e.MinGoodput, MaxRefused: e.MaxRefused, MaxP99: e.MaxP99, MaxViolation: e.MaxViolation}
		all = append(all, bounds.judge(outcome, 0)...)
	}
	return all
}

func (a *assertions) judge(o *sim.Outcome, lost percent) (all []Verdict) {
	judge := func(name string, bound, got any, passed bool) {
		all = append(all, Verdict{o.Endpoint, name, fmt.Sprint(bound), fmt.Sprint(got), passed})
	}
	if bound, got := a.MinGoodput, percent(o.Share(o.Good)); bound != nil {
		judge("min_goodput", bound, got, got >= *bound)
	}
	if bound, got := a.MaxRefused, percent(o.Share(o.Refused)); bound != nil {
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
