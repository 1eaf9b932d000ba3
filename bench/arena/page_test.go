package main

import (
	"os"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/doctable"
	"github.com/flyball/flyball/internal/testkit"
)

func TestTheManualTakesTheTables(t *testing.T) {
	r := report{
		Services:   []serviceResult{{Service: "hash", Refusal: 20e-6, RefusalShare: 0.02}},
		Healthy:    []healthyResult{{Service: "hash", Requests: 200, Refused: 0.01}, {Service: "node"}},
		Neighbours: []neighboursResult{{Quick: 0.9}},
		Gateways:   []gatewayResult{{Service: "node", Gateway: nginx, EndsLost: 0.01, Goodput: 0.95, HalvedGoodput: 1}},
	}
	for i, contender := range allContenders() {
		r.Overloads = append(r.Overloads, overloadResult{Service: "hash", Load: 2, Contender: contender, Goodput: 1 - float64(i)/10, SettledP99: 0.1})
	}
	r.Overloads[0].Simulated = new(0.97)
	manual, err := os.ReadFile("../../docs/comparison.md")
	testkit.Must(t, err)
	page := testkit.File(t, string(manual))
	testkit.Must(t, doctable.Write(page, r.pageTables(caption([]string{"-write=page", "-seed", "2"}))))
	written, err := os.ReadFile(page)
	testkit.Must(t, err)
	for _, want := range []string{
		"`make arena ARGS=\"-seed 2\"`",
		"| hash 2x | 100.0% | 100 ms | 97.0% | 90.0% | 80.0% | 70.0% | 60.0% | 50.0% |",
		"up to 8.0% of an embedded service's CPU: on hash, at 20 µs",
		"of flyball in 1 overloads, and of no limiter in 0",
		"nothing on 1 of 2 services. On hash it refused 2 of 200",
		"| flyball alone | 90.0% |",
		"| node, nginx, 1% of ends lost | 95.0% | 100.0% |",
	} {
		if !strings.Contains(string(written), want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestOnlyMeasuredTablesAreReplaced(t *testing.T) {
	r := report{Gateways: []gatewayResult{{Service: "node"}}}
	if tables := r.pageTables("caption"); len(tables) != 1 || tables["gateways"] == "" {
		t.Errorf("got %q", tables)
	}
}
