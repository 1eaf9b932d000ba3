package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/internal/doctable"
)

// longestPhase bounds a trial's time, and the memory that its schedule takes.
const longestPhase = 5 * time.Minute

type options struct {
	// These pick trials by name. An empty pattern picks all.
	services, contenders, loads regexp.Regexp

	calm, overload, fall time.Duration // the phases of an overload
	healthy, flood       time.Duration // the lengths of the other trials
	seed                 uint64
	timeline             bool
	json                 bool
	page                 string // to write the tables into
}

func parseOptions(args []string) (o options, err error) {
	flags, all := flag.NewFlagSet("arena", flag.ExitOnError), regexp.MustCompile("")
	flags.TextVar(&o.services, "services", all, "run only the services that match this `regexp`")
	flags.TextVar(&o.contenders, "contenders", all, "run only the contenders that match this `regexp`: "+strings.Join(allContenders(), ", "))
	flags.TextVar(&o.loads, "loads", all, "run only the loads that match this `regexp`: 2x, 5x, healthy, neighbours, gateways")
	flags.DurationVar(&o.calm, "calm", time.Second, "the time before an overload")
	flags.DurationVar(&o.overload, "overload", 4*time.Second, "the length of an overload")
	flags.DurationVar(&o.fall, "fall", 3*time.Second, "the time after an overload")
	flags.DurationVar(&o.healthy, "healthy", 4*time.Second, "the length of a healthy run")
	flags.DurationVar(&o.flood, "flood", 30*time.Second, "the length of a neighbour's flood")
	flags.Uint64Var(&o.seed, "seed", 1, "the seed of the arrivals")
	flags.BoolVar(&o.timeline, "timeline", false, "print each second of each trial to stderr")
	flags.BoolVar(&o.json, "json", false, "print JSON in place of Markdown")
	flags.StringVar(&o.page, "write", "", "replace the tables that were measured in this `page`")
	_ = flags.Parse(args) // exits on an error

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.page != "" && o.services.String()+o.contenders.String() != "":
		return o, errors.New("-write needs every service and contender")
	case min(o.calm, o.healthy) <= 0:
		return o, errors.New("-calm and -healthy must be over zero")
	case min(o.overload, o.fall, o.flood) <= settling:
		return o, fmt.Errorf("-overload, -fall and -flood must be over %v", settling)
	case max(o.calm, o.overload, o.fall, o.healthy, o.flood) > longestPhase:
		return o, fmt.Errorf("-calm, -overload, -fall, -healthy and -flood must be at most %v", longestPhase)
	}
	return o, nil
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "arena:", err)
		os.Exit(1)
	}
}

// run prints what was measured even if a later trial fails.
func run(args []string) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	var r report
	err = scope.Within(os.Stderr, func(t *scope.T) { newArena(t, o).runAll(t, &r) })
	if err == nil && len(r.Overloads)+len(r.Healthy)+len(r.Neighbours)+len(r.Gateways) == 0 {
		return errors.New("no trial matches -services, -contenders and -loads")
	}
	if err == nil && o.page != "" {
		err = doctable.Write(o.page, r.pageTables(caption(args)))
	}
	if o.json {
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(r))
	}
	r.writeMarkdown(os.Stdout)
	return err
}

func (a *arena) runAll(t *scope.T, r *report) {
	contenders := slices.DeleteFunc(allContenders(), func(name string) bool { return !a.contenders.MatchString(name) })
	loads := slices.DeleteFunc([]float64{2, 5}, func(times float64) bool { return !a.loads.MatchString(fmt.Sprintf("%gx", times)) })
	picked := func(load string) bool { return a.loads.MatchString(load) && slices.Contains(contenders, flyball) }
	for _, s := range allServices() {
		if !a.services.MatchString(s.name) {
			continue
		}
		t.Logf("arena: %s", s.name)
		a.prepare(&s)
		if len(loads) > 0 && len(contenders) > 0 {
			a.runOverloads(t, &s, contenders, loads, r)
		}
		if picked("healthy") {
			r.Healthy = append(r.Healthy, a.runHealthy(t, &s))
		}
		if picked("gateways") && s.proxied() {
			r.Gateways = append(r.Gateways, a.runGateways(t, &s)...)
		}
		if picked("neighbours") && s.kind == gunicorn {
			r.Neighbours = append(r.Neighbours, a.runNeighbours(t, false), a.runNeighbours(t, true))
		}
	}
}

func (a *arena) runOverloads(t *scope.T, s *service, contenders []string, loads []float64, r *report) {
	refusal, capacity := a.refusalCost(t, s), a.capacity(t, s)
	r.Services = append(r.Services, serviceResult{
		Service: s.name, Proxied: s.proxied(), Target: s.target.Seconds(), Capacity: capacity,
		Refusal: refusal.Seconds(), RefusalShare: refusal.Seconds() * capacity / float64(s.cores),
	})
	for _, times := range loads {
		for _, contender := range contenders {
			result := a.runOverload(t, s, contender, times)
			result.Simulated = a.predict(t, s, refusal, &result)
			r.Overloads = append(r.Overloads, result)
		}
	}
}
