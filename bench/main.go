// Command bench measures flyball beside its peers, interleaved in one run, and prints Markdown
// tables. It is a module of its own so that the peers stay out of flyball's go.mod.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/doctable"
)

// table is the rows that go between one pair of markers in docs/performance.md.
type table struct {
	name string
	rows []row
}

func allTables() []table {
	return []table{
		{"keys", keyRows()},
		{"library", slices.Concat(allowRows(), acquireRows(), upkeepRows(), footprintRows())},
		{"features", slices.Concat(planRows(), placeRows(), overrideRows(), llmRows())},
		{"middleware", slices.Concat(httpRows(), grpcRows())},
		{"redis", redisRows()},
		{"agent", slices.Concat(rlsRows(), sidecarRows())},
		{"fleet", slices.Concat(deliveryRows(), controllerRows())},
		{"commands", slices.Concat(simulatorRows(), programRows())},
	}
}

func main() {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "measure only the rows whose names match this regular expression")
	rounds := flags.Int("rounds", 5, "how many times to measure each contender")
	page := flags.String("write", "", "also write the tables into this page, between their markers")
	profile := flags.String("cpuprofile", "", "write a CPU profile of the run to this file")
	_ = flags.Parse(os.Args[1:]) // exits on an error

	pattern, err := regexp.Compile("(?i)" + *only)
	if err != nil {
		exit(2, "-only: %v", err)
	}
	var tables []table
	for _, t := range allTables() {
		t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return !pattern.MatchString(r.name) })
		if len(t.rows) > 0 {
			tables = append(tables, t)
		}
	}
	switch {
	case len(tables) == 0:
		exit(2, "no row's name matches %q", *only)
	case *page != "" && *only != "":
		exit(2, "-write cannot go with -only: a page's figures come from one whole run")
	case *rounds < 1:
		exit(2, "-rounds must be at least 1")
	}

	testing.Init()
	if err := flag.Set("test.benchtime", turn.String()); err != nil {
		exit(1, "%v", err)
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			exit(1, "-cpuprofile: %v", err)
		}
	}
	texts, failed := measure(tables, *rounds)
	pprof.StopCPUProfile()
	if *page != "" {
		if err := doctable.Write(*page, texts); err != nil {
			exit(1, "-write: %v", err)
		}
	}
	if failed > 0 {
		exit(1, "%s could not be measured", count(failed, "row", "rows"))
	}
}

// measure prints the tables as they are measured, and returns them by name.
func measure(tables []table, rounds int) (texts map[string]string, failed int) {
	texts = map[string]string{"method": method(rounds)}
	fmt.Print(texts["method"])
	for _, t := range tables {
		var text strings.Builder
		fmt.Println()
		failed += report(io.MultiWriter(os.Stdout, &text), os.Stderr, t.rows, rounds)
		texts[t.name] = text.String()
	}
	return texts, failed
}

func exit(code int, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
	os.Exit(code)
}
