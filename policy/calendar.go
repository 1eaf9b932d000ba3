package policy

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // an agent in an image with no zone files must not refuse the policy that the controller took

	"github.com/flyball/flyball/internal/strictyaml"
)

// Zone is an IANA time zone, such as Europe/Paris.
type Zone struct{ location *time.Location }

// IsZero reports whether no zone was given.
func (z Zone) IsZero() bool { return z.location == nil }

// Location is nil if no zone was given.
func (z Zone) Location() *time.Location { return z.location }

// MarshalText implements encoding.TextMarshaler.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.location.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It refuses Local, which differs between machines.
func (z *Zone) UnmarshalText(text []byte) error {
	name := string(text)
	location, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return fmt.Errorf("%s is not a known time zone; write an IANA name such as Europe/Paris, America/New_York or UTC", strictyaml.Quote(name))
	}
	z.location = location
	return nil
}

// clock is the latest time that the zone's clocks have shown, written as if in UTC. It stands still
// through an hour that is repeated, so no event starts or ends twice.
func (z Zone) clock(now time.Time) time.Time {
	if z.IsZero() {
		return now.UTC()
	}
	shown := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	now = now.In(z.location)
	changed, _ := now.ZoneBounds()
	if before := shown(changed.Add(-1)); before.After(shown(now)) {
		return before
	}
	return shown(now)
}

// WallTime is a date and time on the clocks of some zone, such as 2027-11-26 09:00.
type WallTime struct{ clock time.Time }

// IsZero reports whether no time was given.
func (w WallTime) IsZero() bool { return w.clock.IsZero() }

// String writes the time as UnmarshalText reads it.
func (w WallTime) String() string { return strings.TrimSuffix(w.clock.Format(time.DateTime), ":00") }

// MarshalText implements encoding.TextMarshaler.
func (w WallTime) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. A date alone is refused: as an end, it could
// mean either midnight.
func (w *WallTime) UnmarshalText(text []byte) error {
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime} {
		if clock, err := time.Parse(layout, strings.Replace(string(text), "T", " ", 1)); err == nil && clock.Year() >= 1970 {
			w.clock = clock.Truncate(time.Second)
			return nil
		}
	}
	return fmt.Errorf("%s is not a date and time such as 2027-11-26 09:00, with no offset: zone gives that", strictyaml.Quote(string(text)))
}

// TimeOfDay is a time from 00:00 to 24:00. The zero value means that none was given.
type TimeOfDay struct {
	sinceMidnight time.Duration
	given         bool
}

// IsZero reports whether no time was given.
func (t TimeOfDay) IsZero() bool { return !t.given }

// MarshalText implements encoding.TextMarshaler.
func (t TimeOfDay) MarshalText() ([]byte, error) {
	minutes := int(t.sinceMidnight.Minutes())
	return fmt.Appendf(nil, "%02d:%02d", minutes/60, minutes%60), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	switch clock, err := time.Parse("15:04", string(text)); {
	case err == nil:
		*t = TimeOfDay{clock.Sub(clock.Truncate(day)), true}
	case string(text) == "24:00":
		*t = TimeOfDay{day, true}
	default:
		return fmt.Errorf("%s is not a time of day such as 09:00 or 17:30", strictyaml.Quote(string(text)))
	}
	return nil
}

// Weekday is a time.Weekday that reads and writes as text, such as mon or Monday.
type Weekday time.Weekday

// MarshalText implements encoding.TextMarshaler.
func (d Weekday) MarshalText() ([]byte, error) {
	return []byte(strings.ToLower(time.Weekday(d).String()[:3])), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Weekday) UnmarshalText(text []byte) error {
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if name := weekday.String(); strings.EqualFold(string(text), name) || strings.EqualFold(string(text), name[:3]) {
			*d = Weekday(weekday)
			return nil
		}
	}
	return fmt.Errorf("%s is not one of mon, tue, wed, thu, fri, sat and sun", strictyaml.Quote(string(text)))
}
