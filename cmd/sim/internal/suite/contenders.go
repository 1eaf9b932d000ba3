package suite

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/flyball/flyball/cmd/sim/internal/rivals"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/sim"
)

// Kind says what a contender is.
type Kind string

// The kinds.
const (
	Shipped  Kind = "flyball"
	Ablation Kind = "ablation"
	Default  Kind = "default" // a rival at its defaults
	Tuned    Kind = "tuned"   // a rival at its stored tuning
)

// Contender is a law in the comparison.
type Contender struct {
	Name string
	Kind Kind
	Law  sim.Law
	// Gateway says that it can run where requests are never seen to finish.
	Gateway bool
}

// Tunings is the format of tunings.json: the best tuning that Tune found for each rival.
type Tunings struct {
	Version int                      `json:"version"`
	Rivals  map[string]rivals.Tuning `json:"tunings"`
}

//go:embed tunings.json
var tuningsFile []byte

// Contenders lists flyball, its ablations, and each rival at its defaults and at its stored tuning.
func Contenders() ([]Contender, error) {
	var stored Tunings
	if err := json.Unmarshal(tuningsFile, &stored); err != nil {
		return nil, fmt.Errorf("tunings.json: %w", err)
	}
	all := []Contender{
		{"flyball", Shipped, sim.Flyball{}, true},
		{"guard-off", Ablation, sim.Flyball{NoGuard: true}, false},
		{"controller-off", Ablation, sim.Flyball{NoController: true}, false},
		{"guard-alone", Ablation, guardAlone{}, false},
	}
	for _, r := range rivals.All() {
		all = append(all, Contender{r.Name, Default, r.With(nil), r.RateOnly})
		if tuning, ok := stored.Rivals[r.Name]; ok {
			all = append(all, Contender{r.Name + "-tuned", Tuned, r.With(tuning), r.RateOnly})
		}
	}
	return all, nil
}

// guardAlone has no controller, and no rate.
type guardAlone struct{}

func (guardAlone) Start(w *sim.World) (sim.Limiter, error) {
	p := w.Scenario().Policy
	p.Rate = policy.Rate{}
	return sim.Flyball{Policy: &p, NoController: true}.Start(w)
}
