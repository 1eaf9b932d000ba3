package cli

import (
	"encoding/json"
	"io"
	"strings"
	"unicode"
)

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
