package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/limiter"
)

const (
	day       = 24 * time.Hour
	maxPeriod = 366 * day
)

// Month is one calendar month, as a Rate's Period. It is their mean length.
const Month = limiter.Month

// Rate is a count in a period, such as 100/m. The period matters to the window algorithms.
// The zero value means that no rate was given; 0/s is Rate{0, time.Second}.
type Rate struct {
	Count  float64
	Period time.Duration
}

// IsZero reports whether no rate was given.
func (r Rate) IsZero() bool { return r.Period == 0 }

// PerSecond is the rate in units a second, or zero if none was given.
func (r Rate) PerSecond() float64 {
	if r.IsZero() {
		return 0
	}
	return r.Count / r.Period.Seconds()
}

// ParseRate reads a rate such as 500/s, 100/m, 10/30s, 5000/h, 1000/d, 1000/month or 0/s.
func ParseRate(text string) (Rate, error) {
	count, period, hasPeriod := strings.Cut(text, "/")
	n, err := strictyaml.ParseNumber(count)
	if err == nil && !hasPeriod {
		return Rate{}, fmt.Errorf("%s has no period; write %v or %v", strictyaml.Quote(text), Rate{n, time.Second}, Rate{n, time.Minute})
	}
	r := Rate{Count: n, Period: parsePeriod(strings.TrimSpace(period))}
	if err != nil || r.IsZero() {
		return Rate{}, fmt.Errorf("%s is not a rate such as 500/s, 100/m, 10/30s, 5000/h or 1000/month", strictyaml.Quote(text))
	}
	if err := r.validate(); err != nil {
		return Rate{}, err
	}
	return r, nil
}

// parsePeriod returns zero for what it cannot read.
func parsePeriod(text string) time.Duration {
	switch text {
	case "s", "sec", "second":
		return time.Second
	case "m", "min", "minute":
		return time.Minute
	case "h", "hr", "hour":
		return time.Hour
	case "d", "day":
		return day
	case "month":
		return Month
	case "ms":
		return time.Millisecond
	}
	period, _ := strictyaml.ParseDuration(text)
	return period
}

func (r Rate) validate() error {
	switch {
	case r == Rate{}:
	case r.Period < time.Millisecond || r.Period > maxPeriod:
		return errors.New("the period must be from 1ms to 366d")
	case math.Signbit(r.Count):
		return errors.New("a rate cannot be negative")
	case !limiter.ValidAmount(r.Count) || !limiter.ValidAmount(r.PerSecond()):
		return fmt.Errorf("a rate must be a number no greater than %g", limiter.MaxAmount)
	}
	return nil
}

// String writes the rate as ParseRate reads it. It is empty if no rate was given.
func (r Rate) String() string {
	if r.IsZero() {
		return ""
	}
	period := Duration(r.Period).String()
	if r.Period == Month {
		period = "month"
	} else if r.Period%day == 0 {
		period = fmt.Sprintf("%dd", r.Period/day)
	}
	if len(period) == 2 {
		period = strings.TrimPrefix(period, "1")
	}
	return strconv.FormatFloat(r.Count, 'f', -1, 64) + "/" + period
}

// Restate gives a rate a second in r's period, for people to read: 100/m restates 2.5 as 150/m.
// Any rate but r's own is rounded, to a whole count or to three digits.
func (r Rate) Restate(perSecond float64) Rate {
	if !r.IsZero() && perSecond == r.PerSecond() {
		return r
	}
	period := cmp.Or(r.Period, time.Second)
	count := perSecond * period.Seconds()
	if count >= 100 {
		return Rate{math.Round(count), period}
	}
	count, _ = strconv.ParseFloat(strconv.FormatFloat(count, 'g', 3, 64), 64)
	return Rate{count, period}
}

// MarshalText implements encoding.TextMarshaler.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

// Duration is a time.Duration that reads and writes as text, such as 200ms.
type Duration time.Duration

// String is time.Duration's, without trailing zero units: 1h, not 1h0m0s.
func (d Duration) String() string { return text.Duration(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := strictyaml.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
