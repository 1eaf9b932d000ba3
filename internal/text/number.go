package text

import (
	"fmt"
	"math"
	"strconv"
)

// Number writes three digits, or all those before the point: 0.0123, 45.6, 7890.
func Number(x float64) string {
	if math.Abs(x) >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}

// Short writes three digits, with k, M or G, for where there is little room: 7.89k.
func Short(x float64) string {
	suffix := ""
	for _, next := range []string{"k", "M", "G"} {
		if math.Abs(x) >= 999.5 { // which rounds to 1000
			x, suffix = x/1000, next
		}
	}
	return fmt.Sprintf("%.3g%s", x, suffix)
}

// Whole writes a count in full, with commas: 7,890.
func Whole[N int | int64 | float64](n N) string {
	digits := strconv.FormatFloat(math.Round(float64(n)), 'f', 0, 64)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count writes a number of things: 1 policy, 2 policies.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// PerSecond writes a rate for a column of them, always in the same unit: 0.167/s, 7890/s.
func PerSecond(rate float64) string { return Number(rate) + "/s" }

// Rate writes a rate a second briefly, and a slow one as people state it: 7.89k/s, 10/m, 2/h.
func Rate(perSecond float64) string {
	switch {
	case perSecond == 0 || perSecond >= 1:
		return Short(perSecond) + "/s"
	case perSecond*60 >= 1:
		return Short(perSecond*60) + "/m"
	}
	return Short(perSecond*3600) + "/h"
}

// Percent writes a fraction to three digits: 4.56%.
func Percent(fraction float64) string { return Number(100*fraction) + "%" }

// FixedPercent writes a fraction with so many decimals, so that a column of them lines up.
func FixedPercent(fraction float64, decimals int) string {
	return fmt.Sprintf("%.*f%%", decimals, 100*fraction)
}

// RoughPercent writes a whole percentage, but never 0% for a share that is not zero.
func RoughPercent(fraction float64) string {
	if fraction > 0 && fraction < 0.01 {
		return "<1%"
	}
	return FixedPercent(fraction, 0)
}
