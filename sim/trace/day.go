package trace

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	dayFirst   = "dmy"
	monthFirst = "mdy"
)

// day is all of a written time but the time of day.
type day struct {
	year, month, date int
	zone              *time.Location
	// stated is set when the text gave the zone, and steady when its offset is the same all day.
	stated, steady bool
	midnight       int64
	// half is "am", "pm" or empty.
	half string
}

func (d *day) at(hour, nanos int64) (int64, error) {
	if d.half != "" {
		if hour > 12 {
			return 0, errNotTime
		}
		hour %= 12
		if d.half == "pm" {
			hour += 12
		}
	}
	if d.steady {
		return d.midnight + hour*int64(time.Hour) + nanos, nil
	}
	return time.Date(d.year, time.Month(d.month), d.date, int(hour), 0, 0, 0, d.zone).UnixNano() + nanos, nil
}

// parseDay reads the text before and after the time of day.
func (c *clock) parseDay(before, after, whole string) (day, error) {
	var d day
	year, err := d.readSuffix(after, c.zone)
	if err != nil {
		return d, err
	}
	var parts []string
	for _, word := range wordsOf(strings.TrimSuffix(before, "T") + " " + year) {
		if isDigit(word[0]) {
			parts = append(parts, strings.TrimRight(word, "stndrh")) // 1st, 2nd
		} else if month := monthOf(word); month != 0 {
			d.month = month
		}
	}
	if err := c.readDate(&d, parts, before, whole); err != nil {
		return d, err
	}
	d.stated, d.zone = d.zone != nil, cmp.Or(d.zone, c.zone, time.UTC)
	noon := time.Date(d.year, time.Month(d.month), d.date, 12, 0, 0, 0, d.zone)
	if d.year < 1970 || d.year > 2200 || noon.Day() != d.date || int(noon.Month()) != d.month {
		return d, errors.New("no such date between 1970 and 2200")
	}
	_, early := noon.Add(-14 * time.Hour).Zone()
	_, late := noon.Add(14 * time.Hour).Zone()
	d.steady, d.midnight = early == late, noon.Add(-12*time.Hour).UnixNano()
	return d, nil
}

// readDate fills in the year, month and date from the numbers in parts. A month in words is already set.
func (c *clock) readDate(d *day, parts []string, before, whole string) error {
	var n [3]int
	if len(parts) == 0 && strings.Contains(whole, ":") {
		return errors.New("a time of day needs a date: put it in the same column, or in one called date")
	}
	if d.month != 0 && len(parts) != 2 || d.month == 0 && len(parts) != 3 {
		return errNotTime
	}
	for i, part := range parts {
		number, err := strconv.Atoi(part)
		if err != nil {
			return errNotTime
		}
		n[i] = number
	}
	switch {
	case d.month != 0 && len(parts[0]) == 4:
		d.year, d.date = n[0], n[1]
	case d.month != 0:
		d.date, d.year = n[0], n[1]
	case len(parts[0]) == 4:
		d.year, d.month, d.date = n[0], n[1], n[2]
	default:
		d.month, d.date, d.year = n[0], n[1], n[2]
		var err error
		if n[1] > 12 {
			err = c.order.shown(monthFirst)
		} else if n[0] > 12 || strings.Count(before, ".") >= 2 {
			err = c.order.shown(dayFirst)
		}
		if err != nil {
			return err
		}
		if n[0] != n[1] && c.order.or(monthFirst, whole, "give --trace.date-order=dmy or mdy") == dayFirst {
			d.month, d.date = d.date, d.month
		}
	}
	if d.year < 70 {
		d.year += 2000
	} else if d.year < 100 {
		d.year += 1900
	}
	return nil
}

func monthOf(word string) int {
	for m := time.January; m <= time.December && len(word) >= 3; m++ {
		if strings.HasPrefix(strings.ToLower(m.String()), word) {
			return int(m)
		}
	}
	return 0
}

// readSuffix reads what may follow the time of day: am or pm, a zone and a year.
func (d *day) readSuffix(after string, given *time.Location) (year string, err error) {
	after, _, _ = strings.Cut(strings.ToLower(after), "(")
	named := ""
	for word := range strings.FieldsSeq(strings.NewReplacer("+", " +", "-", " -", ".", "", ":", "").Replace(after)) {
		switch {
		case word == "am" || word == "pm":
			d.half = word
		case word == "z" || word == "utc" || word == "gmt":
			d.zone = cmp.Or(d.zone, time.UTC)
		case word[0] == '+' || word[0] == '-':
			n, err := strconv.Atoi(word)
			if len(word) <= 3 {
				n *= 100
			}
			if err != nil || n > 1500 || n < -1500 {
				return "", errNotTime
			}
			d.zone = time.FixedZone("", n/100*3600+n%100*60)
		case len(word) == 4 && isDigit(word[0]):
			year = word
		case len(word) <= 5 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }):
			named = word
		default:
			return "", errNotTime
		}
	}
	if named != "" && d.zone == nil && given == nil {
		return "", fatal{fmt.Errorf("the zone %s is ambiguous: give one such as --trace.zone=America/New_York", strings.ToUpper(named))}
	}
	return year, nil
}
