package commands

import (
	"cmp"
	"time"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// modelFlags describe a model server. Zero values are those of a small model on one large GPU.
type modelFlags struct{ sim.Model }

func (f *modelFlags) add(cmd cli.Flagger) {
	cmd.Flag("model.step", "Simulate a model server, whose step takes this long with nothing in it.").PlaceHolder("10ms").SetValue((*span)(&f.Step))
	cmd.Flag("model.prefill", "The prompt tokens that it reads in a second.").PlaceHolder("20000").Float64Var(&f.Prefill)
	cmd.Flag("model.cache", "The tokens in its KV cache.").PlaceHolder("400000").IntVar(&f.Cache)
	cmd.Flag("model.batch", "The most requests that it runs at once.").PlaceHolder("128").IntVar(&f.Batch)
}

func (f *modelFlags) given() bool { return f.Model != sim.Model{} }

// modelServer gives the plan a model server, and a policy and a load if it has none.
func (e *plan) modelServer(f *serviceFlags) error {
	if f.Capacity != "" || f.Latency != 0 {
		return cli.Usagef("a model server's capacity and latency follow from --model.*: leave out --service.capacity and --service.latency")
	}
	e.Service = sim.Service{Instances: int(f.Instances), Model: &sim.Model{
		Step: cmp.Or(f.model.Step, 10*time.Millisecond), Prefill: cmp.Or(f.model.Prefill, 20_000),
		Cache: cmp.Or(f.model.Cache, 400_000), Batch: cmp.Or(f.model.Batch, 128),
		Prompt: sim.Tokens{Mean: 1000, Spread: 1}, Output: sim.Tokens{Mean: 200, Spread: 0.8},
	}}
	e.measureTokens()
	e.Load = []sim.Phase{{For: time.Second}} // so that the service can be checked before its capacity is used
	if err := e.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	if len(e.Candidates) == 0 {
		const room = 3 // over the p99 of an idle server
		target := policy.Duration(min(room*e.UnloadedP99(), time.Minute).Round(time.Millisecond))
		e.Policy = policy.Policy{Name: "default", Adapt: &policy.Adapt{FirstToken: target}}
		e.Note("Assumed a policy of first_token %v: give your own with --config.file.", target)
	}
	e.Surge(e.Capacity())
	return nil
}

// measureTokens describes a model server's requests by those of the trace.
func (e *plan) measureTokens() {
	if m := e.Service.Model; m != nil && e.Trace != nil {
		m.Prompt, m.Output = e.Trace.Summary.Prompt, e.Trace.Summary.Output
	}
}
