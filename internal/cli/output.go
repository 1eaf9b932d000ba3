package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// checkedWriter remembers the first write that failed.
type checkedWriter struct {
	to  io.Writer
	mu  sync.Mutex
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n, err := w.to.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

func (w *checkedWriter) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// escapingWriter keeps a file's name or a server's message from steering the terminal. It writes
// control characters as JSON does, so JSON keeps its meaning.
type escapingWriter struct{ to io.Writer }

func (w escapingWriter) Write(p []byte) (int, error) {
	var escaped []byte
	rest := p
	for i := bytes.IndexFunc(rest, steers); i >= 0; i = bytes.IndexFunc(rest, steers) {
		r, size := utf8.DecodeRune(rest[i:])
		escaped = fmt.Appendf(escaped, `%s\u%04x`, rest[:i], r)
		rest = rest[i+size:]
	}
	if escaped == nil {
		return w.to.Write(p)
	}
	if _, err := w.to.Write(append(escaped, rest...)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func steers(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// PrintJSON writes a command's result for --json.
func PrintJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Plain keeps text from a file or from etcd on its line, and from steering the terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
