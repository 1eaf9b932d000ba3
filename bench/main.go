// Command bench measures flyball beside its peers, interleaved in one run, and prints a Markdown
// table. It is a module of its own so that the peers stay out of flyball's go.mod.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"testing"
)

// allRows has one line for each file of rows.
func allRows() []row {
	return slices.Concat(
		deliveryRows(),
		allowRows(),
		overrideRows(),
		acquireRows(),
		placeRows(),
		httpRows(),
		llmRows(),
		grpcRows(),
		upkeepRows(),
		footprintRows(),
		redisRows(),
		planRows(),
		rlsRows(),
		sidecarRows(),
		controllerRows(),
		simulatorRows(),
		traceRows(),
		programRows(),
	)
}

func main() {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "measure only the rows whose names match this regular expression")
	rounds := flags.Int("rounds", 5, "how many times to measure each contender")
	profile := flags.String("cpuprofile", "", "write a CPU profile of the run to this file")
	_ = flags.Parse(os.Args[1:]) // exits on an error

	pattern, err := regexp.Compile("(?i)" + *only)
	if err != nil {
		exit(2, "-only: %v", err)
	}
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return !pattern.MatchString(r.name) })
	switch {
	case len(rows) == 0:
		exit(2, "no row's name matches %q", *only)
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
	failed := report(os.Stdout, os.Stderr, rows, *rounds)
	pprof.StopCPUProfile()
	if failed > 0 {
		exit(1, "%d of %d rows could not be measured", failed, len(rows))
	}
}

func exit(code int, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
	os.Exit(code)
}
