package console

import (
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/controller"
)

// detail is one policy's page. It shares nothing that recording changes.
type detail struct {
	summary
	Location  location
	Windows   [3]window
	Window    window
	LoadChart *chart.Chart
	Charts    []signalChart
	Decisions []controller.Decision
}

type signalChart struct {
	controller.SignalStatus
	Chart *chart.Chart
}

func (c *Console) detail(name string, l location) *detail {
	i, _ := slices.BinarySearchFunc(c.status.Policies, name, func(p controller.PolicyStatus, name string) int { return strings.Compare(p.Name, name) })
	h := c.histories[name]
	d := &detail{summary: summary{c.status.Policies[i]}, Location: l, Windows: windows(), Decisions: slices.Clone(h.decisions)}
	chosen := max(0, slices.IndexFunc(d.Windows[:], func(w window) bool { return w.Name == l.Get("last") }))
	s := newSpan(chosen, c.began, c.at)
	d.Window, d.LoadChart = d.Windows[chosen], h.limitChart(s)
	for _, signal := range d.Signals {
		d.Charts = append(d.Charts, signalChart{signal, h.signalChart(s, signal)})
	}
	return d
}
