package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Times are kept as nanoseconds since 1970, from zero to about the year 2200.
const latest = 7.3e18

var errNotTime = errors.New("not a time")

// clock parses times. Rows mostly share all but the time of day, so the rest is parsed only when it changes.
type clock struct {
	zone  *time.Location
	order convention

	// unit is that of numbers. If it is not given it is told from the first one's size,
	// and is smallUnit for one too small to be a Unix time.
	unit, smallUnit time.Duration
	unitGuessed     bool
	// relative is set when the numbers count from the start of the recording.
	relative, numeric, dated bool
	// timed is set once a date has had a time of day other than midnight.
	timed bool

	// day was parsed from the text before and after the latest time of day.
	before, after string
	day           day
}

func (c *clock) parse(text string) (at int64, err error) {
	whole, rest := digits(text)
	switch {
	case text == "":
		return 0, errors.New("the time is missing")
	case rest == "" && c.unit == 0 && isCompactDate(text):
		text += "000000"[len(text)-8:]
		at, err = c.date(fmt.Sprintf("%s-%s-%s %s:%s:%s", text[:4], text[4:6], text[6:8], text[8:10], text[10:12], text[12:]))
	case rest == "" || isFraction(rest):
		at, err = c.number(whole, rest)
	case len(rest) < len(text) && len(text)-len(rest) == 1 && strings.ContainsAny(rest, "eE") && !strings.ContainsAny(rest, " :/"):
		at, err = c.exponent(text)
	default:
		at, err = c.date(text)
	}
	if err == nil && (at < 0 || at > latest) {
		err = errNotTime
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", quote(text), err)
	}
	return at, nil
}

// isCompactDate recognises 20240313, 202403131300 and 20240313130000.
func isCompactDate(text string) bool {
	if n := len(text); n != 8 && n != 12 && n != 14 || text[:2] != "19" && text[:2] != "20" {
		return false
	}
	_, err := time.Parse("20060102150405"[:len(text)], text)
	return err == nil
}

func isFraction(s string) bool {
	if len(s) < 2 || s[0] != '.' && s[0] != ',' {
		return false
	}
	_, rest := billionths(s)
	return rest == ""
}

// billionths reads a decimal mark and the digits after it.
func billionths(s string) (n int64, rest string) {
	i := 1
	for ; i < len(s) && isDigit(s[i]); i++ {
		if i <= 9 {
			n = n*10 + int64(s[i]-'0')
		}
	}
	for j := i; j <= 9; j++ {
		n *= 10
	}
	return n, s[i:]
}

// exponent reads a number such as 1.532376558e12, unless digits were lost in writing it so.
func (c *clock) exponent(text string) (int64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || value > latest {
		return 0, errNotTime
	}
	if value >= 1e8 && strings.IndexAny(text, "eE") < 9 {
		return 0, errors.New("the time has lost digits, as in a spreadsheet: save the column as whole numbers")
	}
	return c.number(digits(strconv.FormatFloat(value, 'f', -1, 64)))
}

// number reads a time that is written as a number, with the decimal mark at the start of its fraction.
func (c *clock) number(whole uint64, fraction string) (int64, error) {
	if c.dated {
		return 0, errors.New("a number among dates")
	}
	if !c.numeric {
		if err := c.chooseUnit(whole); err != nil {
			return 0, err
		}
	}
	size := float64(whole) * float64(c.unit)
	if size > latest || !c.relative && size < 1e16 {
		return 0, errors.New("out of range, or in another unit than the rows before")
	}
	at := int64(whole) * int64(c.unit)
	if fraction != "" {
		part, _ := billionths(fraction)
		at += int64(math.Round(float64(part) / 1e9 * float64(c.unit)))
		c.unitGuessed = c.unitGuessed && part == 0
	}
	return at, nil
}

// chooseUnit takes a number to be a Unix time in whichever unit puts it after 1973.
func (c *clock) chooseUnit(whole uint64) error {
	switch {
	case c.unit != 0:
	case whole >= 1e17:
		c.unit = time.Nanosecond
	case whole >= 1e14:
		c.unit = time.Microsecond
	case whole >= 1e11:
		c.unit = time.Millisecond
	case whole >= 1e8:
		c.unit = cmp.Or(c.smallUnit, time.Second)
	case c.smallUnit != 0:
		c.unit = c.smallUnit
	case whole > 25_000 && whole < 60_000:
		return fatal{errors.New("this may be a spreadsheet's day number: give --trace.time-unit=d if so, or else s or ms")}
	default:
		c.unit, c.unitGuessed = time.Second, true
	}
	c.numeric, c.relative = true, float64(whole)*float64(c.unit) < 1e17 || c.unit >= time.Hour
	return nil
}

// date reads a date with, usually, a time of day.
func (c *clock) date(text string) (int64, error) {
	if c.numeric {
		return 0, errors.New("not a number, as the times before were")
	}
	before, hour, rest, after := text, int64(0), int64(0), ""
	if colon := strings.IndexByte(text, ':'); colon >= 0 {
		start := colon
		for start > 0 && isDigit(text[start-1]) {
			start--
		}
		if colon-start == 4 { // a year, as in 17/May/2015:10:05:03
			start = colon + 1
		}
		var ok bool
		hour, rest, after, ok = timeOfDay(text[start:])
		if !ok {
			return 0, errNotTime
		}
		before, c.timed = text[:start], c.timed || hour != 0 || rest != 0
	}
	if !c.dated || before != c.before || after != c.after {
		d, err := c.parseDay(before, after, text)
		if err != nil {
			return 0, err
		}
		c.day, c.before, c.after, c.dated = d, before, after, true
	}
	return c.day.at(hour, rest)
}

// timeOfDay reads h:mm, h:mm:ss or h:mm:ss.fff, as the hour and the nanoseconds into it.
func timeOfDay(s string) (hour, nanos int64, rest string, ok bool) {
	h, rest := digits(s)
	if rest == s || h > 23 || len(rest) < 3 || rest[0] != ':' {
		return 0, 0, "", false
	}
	minute, rest := digits(rest[1:])
	var second uint64
	if len(rest) > 1 && rest[0] == ':' {
		second, rest = digits(rest[1:])
	}
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
		nanos, rest = billionths(rest)
	}
	return int64(h), int64(minute*60+second)*1e9 + nanos, rest, minute < 60 && second <= 60
}

func (c *clock) describe() string {
	switch {
	case c.relative:
		return "numbers, in units of " + c.unit.String()
	case c.numeric || !c.dated:
		return "Unix time, in units of " + cmp.Or(c.unit, time.Second).String()
	}
	text := "dates"
	switch c.order.choice {
	case dayFirst:
		text += ", day first"
	case monthFirst:
		text += ", month first"
	}
	if c.day.stated {
		return text + ", with their own zone"
	}
	return text + ", taken as " + c.location().String()
}

// location is the zone in which times are shown, and in which From and To are read.
func (c *clock) location() *time.Location { return cmp.Or(c.day.zone, c.zone, time.UTC) }

func (c *clock) time(at int64) time.Time { return time.Unix(0, at).In(c.location()) }
