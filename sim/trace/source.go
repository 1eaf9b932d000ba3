package trace

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	blockSize = 128 << 10
	headLines = 50
	maxLine   = 4 << 20
)

// source is the text of a file. A format either reads it as a stream, or takes lines from next.
type source struct {
	*bufio.Reader
	ctx     context.Context
	gzipped bool
	// head is the first block without its outer spaces, and sample its first lines. Neither has been consumed.
	head   string
	sample []string

	// block has been read but not yet given out. Reading by blocks saves an allocation for each line.
	block string
	// number counts the lines given out.
	number int
	// err is why reading stopped, which is io.EOF at the end.
	err error
}

func newSource(ctx context.Context, r io.Reader) (*source, error) {
	in, raw := &source{ctx: ctx}, bufio.NewReader(r)
	r = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" { // an error comes again at the next read
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		r, in.gzipped = unzipped, true
	}
	in.Reader = bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), blockSize)
	head, err := in.Peek(blockSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	lines := strings.SplitN(unixLines(string(head)), "\n", headLines+1)
	in.head, in.sample = strings.TrimSpace(string(head)), lines[:min(len(lines), headLines)]
	return in, nil
}

// next gives a line without its ending, or false once err has stopped the reading.
func (in *source) next() (line string, ok bool) {
	line, rest, whole := strings.Cut(in.block, "\n")
	for !whole && in.err == nil && len(line) < maxLine {
		data, err := in.Peek(blockSize)
		if err == nil {
			data = bytes.TrimSuffix(data, []byte("\r")) // it may be half of a CRLF, so it waits for the next block
		}
		line, rest, whole = strings.Cut(unixLines(line+string(data)), "\n")
		_, _ = in.Discard(len(data)) // cannot fail after Peek
		in.err = cmp.Or(in.ctx.Err(), err)
	}
	if len(line) >= maxLine {
		in.err = fmt.Errorf("line %d is longer than %d MiB", in.number+1, maxLine>>20)
	}
	in.block = rest
	in.number++
	return line, in.err == nil || in.failure() == nil && (whole || line != "")
}

// failure is err, unless that is only the end of the file.
func (in *source) failure() error {
	if errors.Is(in.err, io.EOF) {
		return nil
	}
	return in.err
}

func unixLines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// each gives parse every line that is neither blank nor a comment.
func (p *parser) each(in *source, parse func(line string) error) error {
	for line, ok := in.next(); ok; line, ok = in.next() {
		p.line = in.number
		if !blank(line) {
			if err := p.bad(parse(line)); err != nil {
				return cmp.Or(in.failure(), err) // a row that a failed read cut short is not the fault to report
			}
		} else if strings.Contains(line, "#") {
			p.comments.add(p.line)
		}
	}
	return in.failure()
}

// blank is also true of a comment, and of a row whose cells are all empty.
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
