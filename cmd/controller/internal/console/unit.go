package console

import (
	"time"

	"github.com/flyball/flyball/internal/text"
)

// unit is the time that all of a policy's rates are shown per, so that they can be compared by eye.
type unit struct {
	period time.Duration
	suffix string
}

// unit is that of the limit, unless that is so long that a second's load says nothing of it.
func (s summary) unit() unit {
	switch s.Limit.Period {
	case time.Minute:
		return unit{time.Minute, "/m"}
	case time.Hour:
		return unit{time.Hour, "/h"}
	}
	return unit{time.Second, "/s"}
}

// Per writes a rate a second in the policy's unit.
func (s summary) Per(perSecond float64) string {
	u := s.unit()
	return text.Short(perSecond*u.period.Seconds()) + u.suffix
}

// Restated is the limit in the policy's unit, if it is written in another.
func (s summary) Restated() string {
	if s.Rate == 0 || s.Limit.Period == 0 || s.Limit.Period == s.unit().period {
		return ""
	}
	return s.Per(s.Rate)
}

// scale turns rates a second into the unit, in place.
func (u unit) scale(rates []float64) []float64 {
	for i := range rates {
		rates[i] *= u.period.Seconds()
	}
	return rates
}
