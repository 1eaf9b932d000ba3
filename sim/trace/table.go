package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// separators are in order of preference: a comma may also be part of a number or a date.
const separators = "\t;|,"

// readTable reads delimited text.
func (p *parser) readTable(in *source) error {
	h, ok := p.findHeader(in.sample)
	if !ok {
		return fmt.Errorf("no column of times in the first %d lines: name it with --trace.time or, if this is not CSV, TSV, "+
			"JSON or a known access log, cut its times into a file of their own (it starts %s)", headLines, quote(in.sample[0]))
	}
	switch h.separator {
	case '\t':
		p.summary.Format = "TSV"
	case ';', '|':
		p.note("Columns are separated by %q.", h.separator)
	}
	p.semicolons = h.separator == ';'
	p.numbers.pointIsDecimal = !p.semicolons
	p.shownUnits = rateUnits(in.sample[h.skip:], h.separator)
	if err := p.choose(h.names); err != nil {
		return err
	}
	for range h.skip {
		in.next() // each reports a failure
	}
	if h.titles > 0 {
		p.note("Skipped %d lines of text above the header.", h.titles)
	}
	var cells []string
	return p.each(in, func(line string) error {
		var closed bool
		for cells, closed = split(line, h.separator, cells); !closed; cells, closed = split(line, h.separator, cells) {
			more, ok := in.next()
			if !ok || in.number-p.line > maxCellLines || len(line) > maxLine {
				return fatal{errors.New("a quote is never closed")}
			}
			line += "\n" + more
		}
		if len(cells) <= p.columns.last || len(cells) > len(h.names) && strings.Join(cells[len(h.names):], "") != "" {
			return fmt.Errorf("%d cells where there are %d columns", len(cells), len(h.names))
		}
		if at := p.columns.time; strings.HasSuffix(cells[at], h.names[at]) && h.named && !hasDigit(cells[at]) {
			return nil // the header again, in files that were joined
		}
		return p.row(cells)
	})
}

// maxCellLines is how far a quoted cell may run before its quote counts as never closed.
const maxCellLines = 200

// split cuts a line into cells, reusing the slice. It reports false if a quote is still open.
// encoding/csv would allocate for each row.
func split(line string, separator byte, cells []string) ([]string, bool) {
	cells = cells[:0]
	for start := 0; ; {
		for start < len(line) && line[start] == ' ' {
			start++
		}
		end, quoted := start, start < len(line) && line[start] == '"'
		if quoted {
			end = closingQuote(line, start)
			if end < 0 {
				return cells, false
			}
			cells = append(cells, strings.TrimSpace(strings.ReplaceAll(line[start+1:end], `""`, `"`)))
		}
		for end < len(line) && line[end] != separator {
			end++
		}
		if cell := line[start:end]; !quoted {
			if n := len(cell); n > 0 && (cell[n-1] <= ' ' || cell[n-1] > '~' || cell[0] > '~') { // most cells need no trimming
				cell = strings.TrimSpace(cell)
			}
			cells = append(cells, cell)
		}
		if end == len(line) {
			return cells, true
		}
		start = end + 1
	}
}

func closingQuote(line string, open int) int {
	for i := open + 1; i < len(line); i++ {
		if line[i] == '"' {
			if i+1 == len(line) || line[i+1] != '"' {
				return i
			}
			i++
		}
	}
	return -1
}

type header struct {
	names []string
	// named is false if there is no header, so that the names are column numbers.
	named     bool
	separator byte
	// skip is the number of lines before the rows, and titles how many of them hold other text.
	skip, titles int
}

// findHeader looks for a line that names a column of times, with a time under it. Failing that,
// it looks for the first line that holds a time, and takes the line above as the header.
func (p *parser) findHeader(sample []string) (header, bool) {
	var filled []int
	for i, line := range sample {
		if !blank(strings.TrimPrefix(line, "#")) {
			filled = append(filled, i)
		}
	}
	for n, i := range filled {
		h := headerOf(sample[i], i+1, n)
		at := p.timeColumn(h.names)
		if at < 0 || slices.ContainsFunc(h.names, p.isTime) {
			continue
		}
		if n == len(filled)-1 {
			return h, true
		}
		// Two lines are tried, so that a bad first row or a row of units is reported as one.
		for _, j := range filled[n+1 : min(n+3, len(filled))] {
			below := headerOf(sample[j], 0, 0)
			if p.timeColumn(below.names) >= 0 && !slices.ContainsFunc(below.names, p.isTime) {
				break
			}
			if cells, _ := split(sample[j], h.separator, nil); at < len(cells) && hasDigit(cells[at]) && below.separator == h.separator {
				return h, true
			}
		}
	}
	for n, i := range filled {
		row := headerOf(sample[i], i, n)
		at := slices.IndexFunc(row.names, p.isTime)
		if _, err := strconv.Atoi(p.options.Time); blank(sample[i]) || at < 0 && err != nil {
			continue
		}
		if at >= 0 && at+1 < len(row.names) && p.isTime(row.names[at]+" "+row.names[at+1]) && isTimeOfDay(row.names[at+1]) {
			p.likelyClock = at + 1
		}
		if n > 0 {
			if h := headerOf(sample[filled[n-1]], i, n-1); len(h.names) == len(row.names) && at >= 0 && !hasDigit(h.names[at]) {
				p.likelyTime = at
				return h, true
			}
		}
		if len(row.names) == 2 && at == 0 {
			_, err := new(numbers).parse(row.names[1])
			p.barePairs = err == nil
		}
		for j := range row.names {
			row.names[j] = strconv.Itoa(j + 1)
		}
		row.named, p.likelyTime = false, at
		return row, true
	}
	return header{}, false
}

func headerOf(line string, skip, titles int) header {
	line = strings.TrimPrefix(line, "#")
	h := header{skip: skip, titles: titles, named: true}
	for _, h.separator = range []byte(separators) {
		h.names, _ = split(line, h.separator, nil)
		if len(h.names) > 1 {
			break
		}
	}
	return h
}

// isTime reports whether a cell can only be a time: a date, or a number as large as a Unix time.
func (p *parser) isTime(cell string) bool {
	c := clock{zone: p.options.Zone}
	at, err := c.parse(cell)
	return err == nil && !c.relative && at > 0
}

func isTimeOfDay(cell string) bool {
	_, _, _, ok := timeOfDay(cell)
	return ok
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }
