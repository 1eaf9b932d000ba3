package text

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Latency writes seconds to three digits: 250ms, 76.7s.
func Latency(seconds float64) string {
	if seconds > 0 && seconds < 0.9995 { // from there it rounds to 1s
		return Number(seconds*1000) + "ms"
	}
	return Number(seconds) + "s"
}

// Duration writes a setting exactly, without trailing zero units: 1h, not 1h0m0s.
// Stored records use this form too, so time.ParseDuration must be able to read it.
func Duration(d time.Duration) string {
	s := strings.Replace(d.String(), "m0s", "m", 1)
	if strings.HasSuffix(s, "h0m") {
		return strings.TrimSuffix(s, "0m")
	}
	return s
}

// Elapsed writes a length of time in seconds as Prometheus would, to the millisecond: 2d1h30m.
func Elapsed(seconds float64) string {
	if seconds < 0 {
		return "-" + Elapsed(-seconds)
	}
	const day = 24 * time.Hour
	left, s := time.Duration(seconds*1e9).Round(time.Millisecond), ""
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"y", 365 * day}, {"w", 7 * day}, {"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}} {
		// Years and weeks are used only when exact: 90d reads better than 12w6d.
		if left >= unit.size && (unit.size <= day || left%unit.size == 0) {
			s += fmt.Sprintf("%d%s", left/unit.size, unit.name)
			left %= unit.size
		}
	}
	return cmp.Or(s, "0s")
}
