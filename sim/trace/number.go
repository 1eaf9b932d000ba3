package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// convention is a choice that a file makes once and that only some of its values show:
// the order of day and month, or the decimal mark.
type convention struct {
	choice string
	// line is that of the row in hand.
	line int
	// assumed is what was used for want of evidence, and doubt says where and how to settle it.
	assumed string
	doubt   error
}

// lateEvidence says that rows have been read by the wrong convention.
type lateEvidence struct {
	error
	choice string
}

// shown records the choice that a value proves.
func (c *convention) shown(choice string) error {
	switch {
	case c.choice == "" && c.assumed != "" && c.assumed != choice:
		return fatal{&lateEvidence{cmp.Or(c.doubt, errors.New("the decimal mark changes: give it with --trace.decimal")), choice}}
	case c.choice == "":
		c.choice = choice
	}
	return nil
}

// or gives the choice or, if it is still open, a guess that must be proved by the end of the file.
func (c *convention) or(guess, value, fix string) string {
	if c.choice != "" {
		return c.choice
	}
	if c.doubt == nil {
		c.assumed, c.doubt = guess, fmt.Errorf("%s on line %d is ambiguous: %s", quote(value), c.line, fix)
	}
	return c.assumed
}

func (c *convention) unsettled() error {
	if c.choice != "" {
		return nil
	}
	return c.doubt
}

// numbers parses amounts, which are never negative.
type numbers struct {
	mark convention
	// pointIsDecimal is set for formats in which 1.234 is not a thousand, unless a row shows otherwise.
	pointIsDecimal bool
}

func missing(cell string) bool {
	if cell != "" && isDigit(cell[0]) {
		return false
	}
	return slices.Contains([]string{"", "-", "nan", "null", "none", "n/a", "na", "#n/a"}, strings.ToLower(cell))
}

func (n *numbers) parse(cell string) (float64, error) {
	if whole, rest := digits(cell); rest == "" && cell != "" && whole <= maxValue {
		return float64(whole), nil
	}
	text := strings.Map(func(r rune) rune {
		if r == ' ' || r == '\'' || r == '’' || r == '\u00a0' || r == '\u202f' {
			return '_'
		}
		return r
	}, cell)
	mark, err := n.decimalMark(text)
	if err != nil {
		return 0, err
	}
	whole, fraction, cut := strings.Cut(text, mark)
	text = ungroup(whole)
	if cut {
		text += "." + fraction
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 0 && value <= maxValue) || strings.Contains(text, "_") {
		return 0, fmt.Errorf("%s is not a number from 0 to 1e15", quote(cell))
	}
	return value, nil
}

// decimalMark tells 1,234.5 from 1.234,5. A lone mark before exactly three digits could be either.
func (n *numbers) decimalMark(text string) (string, error) {
	last := strings.LastIndexAny(text, ".,")
	if last < 0 {
		return ".", nil
	}
	mark, other := text[last:last+1], "."
	if mark == "." {
		other = ","
	}
	var err error
	switch {
	case !isDigit(text[0]) && last > 0:
		return ".", nil
	case strings.Count(text, mark) > 1:
		err = n.mark.shown(other)
	case len(text)-last != 4 || last > 3 || last == 0 || text[0] == '0':
		err = n.mark.shown(mark)
	case mark == "." && n.pointIsDecimal && n.mark.choice == "":
		n.mark.assumed = "."
		return ".", nil
	default:
		return n.mark.or(".", text, "give the decimal mark, as --trace.decimal=. or --trace.decimal=,"), nil
	}
	return n.mark.choice, err
}

// ungroup drops the marks between thousands. Text with marks anywhere else is made unparsable.
func ungroup(whole string) string {
	if !strings.ContainsAny(whole, ".,_") {
		return whole
	}
	groups := strings.FieldsFunc(whole, func(r rune) bool { return r == '.' || r == ',' || r == '_' })
	if len(groups) < 2 || len(groups[0]) > 3 || len(groups[len(groups)-1]) != 3 {
		return "?"
	}
	return strings.Join(groups, "")
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// digits reads up to 19 leading digits, which always fit.
func digits(s string) (n uint64, rest string) {
	i := 0
	for ; i < len(s) && i < 19 && isDigit(s[i]); i++ {
		n = n*10 + uint64(s[i]-'0')
	}
	return n, s[i:]
}
