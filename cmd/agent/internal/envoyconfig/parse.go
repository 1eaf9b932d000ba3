package envoyconfig

import (
	"strings"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/flyball/flyball/internal/strictyaml"
)

// document is one file. The format has no version of its own.
type document struct {
	Domain      string       `json:"domain" strict:"nullable"`
	Descriptors []descriptor `json:"descriptors" strict:"nullable"`
}

type descriptor struct {
	Key            string       `json:"key" strict:"nullable"`
	Value          string       `json:"value" strict:"nullable,secret"`
	RateLimit      *rateLimit   `json:"rate_limit" strict:"nullable"`
	Descriptors    []descriptor `json:"descriptors" strict:"nullable"`
	ShadowMode     bool         `json:"shadow_mode" strict:"nullable"`
	QuotaMode      bool         `json:"quota_mode" strict:"nullable"`
	ShareThreshold bool         `json:"share_threshold" strict:"nullable"`

	// These change no decision. The first two would put values, which may be secrets, in metrics.
	DetailedMetric bool     `json:"detailed_metric" strict:"nullable"`
	ValueToMetric  bool     `json:"value_to_metric" strict:"nullable"`
	Metadata       struct{} `json:"metadata" strict:"ignored"`
}

type rateLimit struct {
	Unit            string     `json:"unit" strict:"nullable,lower"`
	RequestsPerUnit uint32     `json:"requests_per_unit" strict:"nullable"`
	Unlimited       bool       `json:"unlimited" strict:"nullable"`
	Name            string     `json:"name" strict:"nullable"`
	Replaces        []replaced `json:"replaces" strict:"nullable"`
}

type replaced struct {
	Name string `json:"name" strict:"nullable"`
}

// Unit is the period of a limit.
type Unit = rlsv3.RateLimitResponse_RateLimit_Unit

func (r *rateLimit) unit() Unit {
	return Unit(rlsv3.RateLimitResponse_RateLimit_Unit_value[strings.ToUpper(r.Unit)])
}

// Window is the length of a unit, or zero if there is no such unit.
func Window(unit Unit) time.Duration {
	const day = 24 * time.Hour
	switch unit {
	case rlsv3.RateLimitResponse_RateLimit_SECOND:
		return time.Second
	case rlsv3.RateLimitResponse_RateLimit_MINUTE:
		return time.Minute
	case rlsv3.RateLimitResponse_RateLimit_HOUR:
		return time.Hour
	case rlsv3.RateLimitResponse_RateLimit_DAY:
		return day
	case rlsv3.RateLimitResponse_RateLimit_WEEK:
		return 7 * day
	case rlsv3.RateLimitResponse_RateLimit_MONTH:
		return 30 * day
	case rlsv3.RateLimitResponse_RateLimit_YEAR:
		return 365 * day
	}
	return 0
}

func (d *document) Validate() error {
	problems := duplicates(d.Descriptors)
	if d.Domain == "" {
		problems.Add("domain", "is required")
	}
	return problems.Err()
}

func (d *descriptor) Validate() error {
	problems := duplicates(d.Descriptors)
	if d.Key == "" {
		problems.Add("key", "is required")
	} else if strings.Contains(d.Key, "*") {
		problems.Add("key", "cannot have a wildcard; only a value can")
	}
	if d.ShareThreshold && !strings.Contains(d.Value, "*") {
		problems.Add("share_threshold", "needs a value with a * in it")
	}
	return problems.Err()
}

func duplicates(siblings []descriptor) (problems strictyaml.Problems) {
	seen := map[entry]int{}
	for i, d := range siblings {
		if first, ok := seen[entry{d.Key, d.Value}]; ok {
			problems.Add(strictyaml.Index("descriptors", i), "duplicate descriptor: descriptors[%d] has the same key and value", first)
		} else {
			seen[entry{d.Key, d.Value}] = i
		}
	}
	return problems
}

func (r *rateLimit) Validate() error {
	var problems strictyaml.Problems
	switch known := Window(r.unit()) > 0; {
	case r.Unlimited && known:
		problems.Add("unit", "cannot go with unlimited: true")
	case !r.Unlimited && !known:
		problems.Add("unit", "invalid unit %s; %s", strictyaml.Quote(r.Unit),
			strictyaml.Suggest(r.Unit, "second", "minute", "hour", "day", "week", "month", "year"))
	}
	for i, other := range r.Replaces {
		switch other.Name {
		case "":
			problems.Add(strictyaml.Index("replaces", i), "needs a name")
		case r.Name:
			problems.Add(strictyaml.Index("replaces", i), "a limit cannot replace itself")
		}
	}
	return problems.Err()
}
