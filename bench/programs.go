package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/testserver"
)

// binDir is where make build puts the programs.
const binDir = "../bin/"

// programRows time whole processes. The baseline is one that only parses the same file or, where
// there is no file, the same program printing its version.
func programRows() (rows []row) {
	add := func(name string, setup func(t *scope.T) []contender) {
		rows = append(rows, row{name: name, unit: "ms", setup: setup})
	}
	onFile := func(program, command, name string, text func() []byte) func(*scope.T) []contender {
		return func(t *scope.T) []contender {
			file, parse := t.File(name, text()), filepath.Join(t.TempDir(), "parse")
			t.Must(run("go", "build", "-o", parse, "./bare/parse"))
			return []contender{{"flyball", process(binDir+program, command, file)}, {"bare parse", process(parse, file)}}
		}
	}
	besideVersion := func(program string, args ...string) []contender {
		return []contender{{"flyball", process(binDir+program, args...)}, {program + " --version", process(binDir+program, "--version")}}
	}
	for _, n := range []int{10, 10_000} {
		add("controller check, "+count(n, "policy", "policies"), onFile("controller", "check", "flyball.yaml", func() []byte { return policyFile(n, threeSignals) }))
	}
	for _, n := range []int{10, 1000} {
		add("controller status, "+count(n, "policy", "policies"), func(t *scope.T) []contender {
			etcd := testserver.StartEtcd(t)
			publishFixed(t, etcd, n)
			return besideVersion("controller", "status", "--etcd.endpoints="+etcd.Addr)
		})
	}
	for _, n := range []int{1000, 1_000_000} {
		add("sim inspect, "+count(n, "row", "rows"), onFile("sim", "inspect", "trace.csv", func() []byte { return csvTrace(n) }))
		add("sim run, a trace of "+count(n, "row", "rows"), func(t *scope.T) []contender {
			return besideVersion("sim", "run", "--trace="+t.File("trace.csv", csvTrace(n)))
		})
	}
	add("sim run, the default scenario", func(*scope.T) []contender { return besideVersion("sim", "run") })
	return rows
}

func process(program string, args ...string) func(*scope.T) float64 {
	return millisEach(func() error { return run(program, args...) })
}

func run(program string, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %.500s", program, strings.Join(args, " "), err, out)
	}
	return nil
}
