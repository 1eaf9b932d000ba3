package doctable

import (
	"fmt"
	"os"
	"strings"
)

// Write replaces what a page has between each table's markers. It changes nothing if any are missing.
func Write(path string, tables map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(text)
	for name, table := range tables {
		begin, end := "<!-- "+name+" -->\n", "<!-- /"+name+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return fmt.Errorf("%s: no line <!-- %s --> with %s after it", path, name, end)
		}
		// Without the blank lines, Markdown would take the table for part of a comment.
		page = before + begin + "\n" + strings.TrimSpace(table) + "\n\n" + end + after
	}
	return os.WriteFile(path, []byte(page), 0o644)
}
