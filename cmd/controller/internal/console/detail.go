package console

import (
	"slices"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/chart"
	"github.com/flyball/flyball/internal/wire"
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
	Decisions []wire.Decision
	// Changes are those that people made, newest first.
	Changes []wire.Event

	// Members are one page of the agents that use the policy. Behind counts them on every page.
	Members []member
	Pager   pager
	Behind  int
}

// member is an agent with its load and its guard on one policy. Guard is the zero value if it tells of none.
type member struct {
	loop.AgentStatus
	Guard wire.Guard
}

type signalChart struct {
	loop.SignalStatus
	Chart *chart.Chart
}

func (c *Console) detail(name string, l location) *detail {
	p, _ := c.status.Policy(name) // it has a history, so it is there
	h := c.histories[name]
	d := &detail{summary: summary{p}, Location: l, Windows: windows(), Decisions: slices.Clone(h.decisions)}
	chosen := max(0, slices.IndexFunc(d.Windows[:], func(w window) bool { return w.Name == l.Get("last") }))
	s := newSpan(chosen, c.began, c.at)
	d.Window, d.LoadChart = d.Windows[chosen], h.limitChart(s, d.unit())
	for _, signal := range d.Signals {
		d.Charts = append(d.Charts, signalChart{signal, h.signalChart(s, signal)})
	}
	d.Members, d.Behind = members(c.status.Agents, name)
	d.Members, d.Pager = paginate(d.Members, l)
	for _, event := range slices.Backward(c.controller.History(name, 0)) {
		// One that is newer than the status would seem to have ended.
		if event.Kind != wire.DecisionEvent && !event.Time.After(c.at) && len(d.Changes) < shownChanges {
			d.Changes = append(d.Changes, event)
		}
	}
	return d
}

// InForce reports whether the override that a change made still applies. Its expiry tells it from any other.
func (d *detail) InForce(change wire.Event) bool {
	made := func(o wire.Override) bool { return o.Expires.Equal(change.Expires) }
	return slices.ContainsFunc(d.Partial, made) || slices.ContainsFunc(d.Overrides, func(o loop.Override) bool { return made(o.Override) })
}

// members lists the agents that use a policy: those that are behind, and then those whose guards are in most trouble.
func members(agents []loop.AgentStatus, name string) (all []member, behindCount int) {
	var behind, current []member
	for _, agent := range agents {
		load, uses := agent.Loads[name]
		m := member{AgentStatus: agent, Guard: agent.Guards[name]}
		m.Load = load
		switch {
		case uses && agent.Current:
			current = append(current, m)
		case uses:
			behind = append(behind, m)
		}
	}
	slices.SortStableFunc(current, func(a, b member) int { return b.Guard.Compare(a.Guard) })
	return append(behind, current...), len(behind)
}
