package strictyaml

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 4 << 20
	// maxValues and maxText bound the work that aliases can multiply.
	maxValues = 500_000
	maxText   = 4 * MaxBytes
	maxDepth  = 32
	maxErrors = 100
)

// ReadFile reads a file for Decode, and no more of an oversized one than Decode needs to refuse it.
func ReadFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxBytes+1))
}

// Decode fills the struct that into points to, keeping the values of fields that data leaves out.
// The error has a line "name:line: field: what is wrong" for each mistake.
func Decode(name string, data []byte, into any) error {
	root, err := parse(name, data)
	if err != nil {
		return err
	}
	d := decoder{lines: map[string]int{"": root.Line}, failed: map[string]bool{}, tainted: map[string]bool{}}
	d.value(root, reflect.ValueOf(into).Elem(), place{})

	slices.SortStableFunc(d.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, m := range d.mistakes {
		errs = append(errs, fmt.Errorf("%s:%d: %w", name, m.line, m.Problem))
	}
	if len(errs) == maxErrors {
		errs = append(errs, fmt.Errorf("%s: stopped after %d errors", name, maxErrors))
	}
	return errors.Join(errs...)
}

// parse returns the root of the file's only document.
func parse(name string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB", name, MaxBytes>>20)
	}
	// The parser builds its whole tree first, and that can take 200 times the file's size.
	if countMarks(data) > maxValues {
		return nil, fmt.Errorf("%s: the file has more than %d values, going by its punctuation", name, maxValues)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := documents.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s: the file is empty", name)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(name, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here; put everything in one", name, doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

// countMarks counts the punctuation that can start a value, even in a comment or inside quotes.
func countMarks(data []byte) (n int) {
	for i, c := range data {
		switch c {
		case ',', '[', '{':
			n++
		case '-', '?', ':':
			if i+1 < len(data) && (data[i+1] <= ' ' || data[i+1] > '~') {
				n++
			}
		}
	}
	return n
}

func syntaxError(name string, err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(text, "line "); ok {
		line, cause, _ := strings.Cut(rest, ": ")
		name, text = name+":"+line, cause
	}
	if strings.HasPrefix(text, "unknown anchor") {
		// The name is left out: it may be a secret that happens to start with a star.
		text = "an alias has no anchor before it (check its spelling, or quote a value that starts with *)"
	}
	if strings.Contains(text, "cannot start any token") {
		text += " (indent with spaces, not tabs, and quote a value that starts with a symbol)"
	}
	return fmt.Errorf("%s: not valid YAML: %s", name, text)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
