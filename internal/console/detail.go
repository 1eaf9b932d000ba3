package console

import (
	"slices"
	"strings"

	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/controller"
	"github.com/flyball/flyball/store/etcdstore"
)

const shownChanges = 8

// detail is one policy's page. It shares nothing that recording changes.
type detail struct {
	summary
	Location  location
	Windows   [3]window
	Window    window
	LoadChart *chart.Chart
	Charts    []signalChart
	Decisions []controller.Decision
	// Changes are those that people made, newest first.
	Changes []controller.Event

	// Members are one page of the agents that use the policy. Behind counts them on every page.
	Members []controller.AgentStatus
	Pager   pager
	Behind  int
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
	d.Members = members(c.status.Agents, name)
	d.Behind = len(controller.Behind(d.Members))
	d.Members, d.Pager = paginate(d.Members, l)
	for _, event := range slices.Backward(c.controller.History(name, 0)) {
		if event.Kind != etcdstore.DecisionEvent && len(d.Changes) < shownChanges {
			d.Changes = append(d.Changes, event)
		}
	}
	return d
}

// members gives each agent's load on one policy, with those that are behind first.
func members(agents []controller.AgentStatus, name string) []controller.AgentStatus {
	var behind, current []controller.AgentStatus
	for _, agent := range agents {
		load, uses := agent.Loads[name]
		switch agent.Load = load; {
		case uses && agent.Current:
			current = append(current, agent)
		case uses:
			behind = append(behind, agent)
		}
	}
	return append(behind, current...)
}
