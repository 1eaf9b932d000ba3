package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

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

// startProgram runs one of flyball's servers, and returns its web address once it is ready.
func startProgram(t *scope.T, program string, args ...string) string {
	addr := testserver.FreeAddr(t)
	testserver.Start(t, testserver.Answers("http://"+addr+"/-/ready"), binDir+program, append(args, "--web.listen-address="+addr)...)
	return addr
}

// startBareServer runs ./bare/server, and returns its address.
func startBareServer(t *scope.T, flags ...string) string {
	addr, server := testserver.FreeAddr(t), filepath.Join(t.TempDir(), "server")
	t.Must(run("go", "build", "-o", server, "./bare/server"))
	testserver.Start(t, testserver.Listens(addr), server, append(flags, "-listen="+addr)...)
	return addr
}

// get returns the body of a page.
func get(t *scope.T, addr, path string) []byte {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + addr + path)
	t.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	t.Must(err)
	return body
}

// metricsOf returns a program's metrics. A histogram gives its _sum and _count.
func metricsOf(t *scope.T, addr string) model.Vector {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(get(t, addr, "/metrics")))
	t.Must(err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	t.Must(err)
	return samples
}

// total sums the series of a metric.
func total(samples model.Vector, name model.LabelValue) (sum float64) {
	for _, s := range samples {
		if s.Metric[model.MetricNameLabel] == name {
			sum += float64(s.Value)
		}
	}
	return sum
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
