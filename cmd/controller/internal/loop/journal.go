package loop

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	// A signal must be missing this long, and a policy steady this long, before that is news.
	missingFor = 10 * time.Second
	steadyFor  = 30 * time.Second
	// notableMove is the factor by which a limit must move from the last one recorded.
	notableMove = 1.5
	// maxUnwritten caps the events that wait for etcd.
	maxUnwritten = 2 * wire.MaxEvents
)

// journal holds the leader's events until they are in the history.
type journal struct{ unwritten []wire.Event }

func (j *journal) add(event wire.Event) {
	if len(j.unwritten) < maxUnwritten {
		j.unwritten = append(j.unwritten, event)
	}
}

func (j *journal) addChanges(before, after map[string]*wire.Setting, by string) {
	for _, change := range Changes(before, after) {
		j.add(wire.Event{
			Time: time.Now(), Kind: wire.PolicyEvent, Policy: change.Policy, Action: change.Action,
			Text: change.summary(), By: by,
		})
	}
}

func (j *journal) write(ctx context.Context, term *etcdstore.Term) error {
	stored, err := term.Record(ctx, j.unwritten)
	j.unwritten = slices.Delete(j.unwritten, 0, stored)
	return err
}

func (c Change) summary() string {
	const mostFields = 10
	text := strings.Join(c.Fields[:min(len(c.Fields), mostFields)], "; ")
	if len(c.Fields) > mostFields {
		text += "; and more"
	}
	return text
}

// highlights picks one policy's notable decisions: the first of each reason in a spell of trouble, a large
// move of the limit, and the end of the spell. A loop that hunts around its target adds nothing.
type highlights struct {
	recorded []reason.Reason // in this spell of trouble
	rate     float64         // at the last one recorded
	reason   reason.Reason
	since    time.Time // when reason began
}

// notable takes every decision, and reports whether it belongs in the history.
func (e *highlights) notable(d adaptive.Decision, now time.Time) bool {
	if e.reason == "" {
		e.rate = d.Previous
	}
	if d.Reason != e.reason {
		e.reason, e.since = d.Reason, now
	}
	news := !slices.Contains(e.recorded, d.Reason)
	switch d.Reason {
	case reason.Fixed, reason.Overridden, reason.Settling, reason.AtTarget:
		return false
	case reason.Steady:
		if len(e.recorded) == 0 || now.Sub(e.since) < steadyFor {
			return false
		}
		e.recorded, e.rate = nil, d.Setting.Rate
		return true
	case reason.NoData:
		news = news && now.Sub(e.since) >= missingFor
	default:
		news = news || max(d.Setting.Rate, e.rate) > notableMove*min(d.Setting.Rate, e.rate)
	}
	if news {
		e.recorded, e.rate = append(slices.DeleteFunc(e.recorded, func(r reason.Reason) bool { return r == d.Reason }), d.Reason), d.Setting.Rate
	}
	return news
}
