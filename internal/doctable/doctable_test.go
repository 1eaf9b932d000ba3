package doctable

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWrite(t *testing.T) {
	const page = "Top\n<!-- a -->\nold\n<!-- /a -->\nMiddle\n<!-- b -->\n<!-- /b -->\n<!-- open -->\n"
	for name, c := range map[string]struct {
		tables      map[string]string
		want, fault string
	}{
		"two tables": {
			tables: map[string]string{"a": "| 1 |\n", "b": "| 2 |"},
			want:   "Top\n<!-- a -->\n\n| 1 |\n\n<!-- /a -->\nMiddle\n<!-- b -->\n\n| 2 |\n\n<!-- /b -->\n<!-- open -->\n",
		},
		"no markers": {tables: map[string]string{"a": "new", "c": "new"}, want: page, fault: "<!-- c -->"},
		"no end":     {tables: map[string]string{"open": "new"}, want: page, fault: "<!-- /open -->"},
	} {
		path := filepath.Join(t.TempDir(), "page.md")
		if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
		for range 2 { // the second must change nothing
			err := Write(path, c.tables)
			if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("%s: got the error %v", name, err)
			}
			if got, _ := os.ReadFile(path); string(got) != c.want {
				t.Errorf("%s: the page is %q, want %q", name, got, c.want)
			}
		}
	}
}
