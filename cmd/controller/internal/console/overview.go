package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/chart"
)

// overview is one page of the policies that match a search.
type overview struct {
	Location location
	Filters  []filter
	// Files can be chosen from, if there are several.
	Files []string
	Rows  []row
	Pager pager
	// Agents counts the whole fleet, Behind those that lack a change, and Lost those out of touch.
	Agents, Behind, Lost int
}

// filter counts the policies that match the search and are in one state.
type filter struct {
	State  state
	Count  int
	Chosen bool
}

type row struct {
	summary
	Trend *chart.Chart
}

func (c *Console) overview(l location) *overview {
	o := &overview{Location: l, Agents: len(c.status.Agents), Behind: len(loop.Behind(c.status.Agents)), Lost: len(loop.Lost(c.status.Agents))}
	for s := range states {
		o.Filters = append(o.Filters, filter{State: s, Chosen: l.Get("state") == s.Slug()})
	}
	if files := c.status.Files(); len(files) > 1 {
		o.Files = files
	}
	chosen := c.status
	if file := l.Get("file"); file != "" {
		chosen, _ = c.status.OfFile(file) // an unknown one matches nothing
	}
	var matches []summary
	for _, p := range chosen.Policies {
		if !strings.Contains(strings.ToLower(p.Name), strings.ToLower(strings.TrimSpace(l.Get("q")))) {
			continue
		}
		s, shown := summary{p}, l.Get("state") == ""
		for i := range o.Filters {
			if f := &o.Filters[i]; s.in(f.State) {
				f.Count, shown = f.Count+1, shown || f.Chosen
			}
		}
		if shown {
			matches = append(matches, s)
		}
	}
	slices.SortStableFunc(matches, worstFirst)
	matches, o.Pager = paginate(matches, l)
	recent := newSpan(0, c.began, c.at)
	for _, s := range matches {
		o.Rows = append(o.Rows, row{s, c.histories[s.Name].loadChart(recent, s.unit())})
	}
	return o
}

// worstFirst orders by state and then by the share refused. It compares those in tenths, so that noise does not shuffle the rows.
func worstFirst(a, b summary) int {
	return cmp.Or(cmp.Compare(a.State(), b.State()), cmp.Compare(int(10*b.Refused()), int(10*a.Refused())))
}
