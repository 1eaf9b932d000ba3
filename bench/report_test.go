package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/doctable"
)

// scripted is a contender that gives these figures in turn, and notes each turn.
func scripted(name string, turns *[]string, figures ...float64) contender {
	return contender{name, func(*scope.T) float64 {
		*turns = append(*turns, name)
		figure := figures[0]
		figures = figures[1:]
		return figure
	}}
}

func TestReportComparesMediansWithTheBestPeer(t *testing.T) {
	for _, c := range []struct {
		row  row
		want string
	}{
		{row{ratio: 0.5}, "| r | 2 ms (1 to 90) | b 4 ms; a 8 ms | 0.5x | ≤ 0.5x | yes |"},
		{row{ratio: 0.5, bound: 1}, "| ≤ 1 ms, ≤ 0.5x | no |"},
		{row{ratio: 2, higherIsBetter: true}, "| a 8 ms; b 4 ms | 0.25x | ≥ 2x | no |"},
	} {
		var turns []string
		c.row.name, c.row.unit = "r", "ms"
		c.row.setup = func(*scope.T) []contender {
			return []contender{scripted("f", &turns, 90, 1, 2), scripted("a", &turns, 8, 8, 8), scripted("b", &turns, 4, 1, 5)}
		}
		var out strings.Builder
		if failed := report(&out, io.Discard, []row{c.row}, 3); failed != 0 || !strings.Contains(out.String(), c.want) {
			t.Errorf("%d failed; want %q in\n%s", failed, c.want, &out)
		}
		if order := strings.Join(turns, ""); order != "fababfbfa" {
			t.Errorf("turns were taken in the order %s", order)
		}
	}
}

// A missing marker would otherwise come to light only at the end of a whole run.
func TestThePageHasAPlaceForEveryTable(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	scratch, texts := filepath.Join(t.TempDir(), "page.md"), map[string]string{"method": ""}
	for _, table := range allTables() {
		texts[table.name] = ""
	}
	if err := errors.Join(os.WriteFile(scratch, page, 0o600), doctable.Write(scratch, texts)); err != nil {
		t.Error(err)
	}
}

func TestRowsAfterAPanicAreMeasured(t *testing.T) {
	rows := []row{
		{name: "broken", setup: func(*scope.T) []contender { panic("broken") }},
		{name: "sound", unit: "ms", setup: func(*scope.T) []contender { return []contender{scripted("f", new([]string), 7)} }},
	}
	var out strings.Builder
	if failed := report(&out, io.Discard, rows, 1); failed != 1 || !strings.Contains(out.String(), "| sound | 7 ms") {
		t.Errorf("%d failed, printed\n%s", failed, &out)
	}
}

func TestFailedRowIsCleanedUpAndCounted(t *testing.T) {
	cleaned := false
	broken := row{name: "broken", setup: func(t *scope.T) []contender {
		t.Cleanup(func() { cleaned = true })
		return []contender{{"flyball", nsPerOp(func(b *testing.B) { b.FailNow() })}}
	}}
	var out strings.Builder
	if failed := report(&out, io.Discard, []row{broken}, 1); failed != 1 || !cleaned || !strings.Contains(out.String(), "not measured") {
		t.Errorf("%d failed, cleaned up: %v, printed\n%s", failed, cleaned, &out)
	}
}
