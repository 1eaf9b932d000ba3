package policy

import "time"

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

// Duration is a time.Duration that reads and writes as text, such as 200ms.
type Duration time.Duration

// Source says where a key, tenant or priority comes from. The zero value is none.
type Source struct {
	Kind SourceKind
	// Name is the header or query parameter.
	Name string
}

// SourceKind is the part of a request that a Source reads.
type SourceKind string

// The kinds of Source.
const (
	FromIP     SourceKind = "ip"
	FromPath   SourceKind = "path"
	FromHeader SourceKind = "header"
	FromQuery  SourceKind = "query"
	FromCaller SourceKind = "caller" // only the service's own code supplies it
)

// IsZero reports whether no source was given.
func (s Source) IsZero() bool { return s.Kind == "" }
