package trace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	headSize  = 128 << 10 // the format is told from this much of the file
	headLines = 50
	maxLine   = 4 << 20
)

// text tells the format from the head of the file, and reads the whole.
func (p *parser) text(ctx context.Context, head string, r io.Reader) error {
	in := newLines(ctx, r, len(head)+1)
	sample := strings.SplitN(unixLines(head), "\n", headLines+1)
	sample = sample[:min(len(sample), headLines)]
	start := strings.TrimSpace(head)
	log, directive := logFormatOf(sample), slices.IndexFunc(sample, looksLikeExtendedLog)
	switch {
	case start == "":
		return errors.New("the file is empty")
	case strings.Count(head, "\x00") > len(head)/1000 || strings.HasPrefix(head, "PK\x03\x04"):
		return errors.New("not text: save it as CSV or JSON lines in UTF-8 (gzip is the only compression that is read)")
	case start[0] == '<' && log == nil:
		return errors.New("XML and HTML are not read: for JMeter, save the results as CSV")
	case looksLikePrometheus(start):
		return p.savedResponse(r)
	case start[0] == '[' && strings.HasPrefix(strings.TrimSpace(start[1:]), "{"):
		return p.jsonValues(ctx, r, true)
	case start[0] == '{' && !looksLikeJSONLines(sample):
		return p.jsonValues(ctx, r, false)
	case looksLikeJSONLines(sample):
		return p.jsonLines(in, sample)
	case directive >= 0:
		return p.extendedLog(in, extendedFields(sample[directive]))
	case log != nil:
		return p.accessLog(in, log)
	}
	return p.table(in, sample)
}

// lines reads lines a block at a time, so that there is one allocation a block and not one a line.
type lines struct {
	ctx     context.Context
	scanner *bufio.Scanner
	block   string
	number  int
}

func newLines(ctx context.Context, r io.Reader, buffer int) *lines {
	l := &lines{ctx: ctx, scanner: bufio.NewScanner(r)}
	l.scanner.Buffer(make([]byte, buffer), maxLine)
	searched := 0 // a long line comes in many reads, and each byte of it is looked at once
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		whole := bytes.TrimSuffix(data, []byte("\r")) // a last CR may be half of a CRLF
		n := searched + bytes.LastIndexAny(whole[searched:], "\r\n") + 1
		if atEOF && len(data) > 0 {
			n = len(data)
		} else if n == searched {
			searched = len(whole)
			return 0, nil, nil
		}
		searched = 0
		return n, data[:n], nil
	})
	return l
}

func (l *lines) next() (line string, ok bool) {
	if l.block == "" {
		if l.ctx.Err() != nil || !l.scanner.Scan() {
			return "", false
		}
		l.block = unixLines(l.scanner.Text())
	}
	l.number++
	line, l.block, _ = strings.Cut(l.block, "\n")
	return line, true
}

func unixLines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func (l *lines) err() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB", l.number+1, maxLine>>20)
	}
	return errors.Join(l.scanner.Err(), l.ctx.Err())
}

// each gives parse every line that is neither blank nor a comment.
func (p *parser) each(in *lines, parse func(line string) error) error {
	for {
		line, ok := in.next()
		if !ok {
			return in.err()
		}
		if blank(line) {
			if strings.Contains(line, "#") {
				p.comments.add(in.number)
			}
			continue
		}
		p.line = in.number
		if err := parse(line); err != nil {
			// A line that was cut short by a failed read is not the fault to report.
			if readErr := in.err(); readErr != nil {
				return readErr
			}
			if err = p.bad(err); err != nil {
				return err
			}
		}
	}
}

func blank(line string) bool {
	for i := range len(line) {
		switch line[i] {
		case ' ', '\t', ',', ';', '|', '"', '\x1a':
		default:
			return line[i] == '#'
		}
	}
	return true
}
