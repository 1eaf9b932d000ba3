package etcdstore

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/mirror"
	"github.com/flyball/flyball/internal/wire"
)

// What follows an agent's ID in its keys. Each infix sorts after its whole record, which a listing
// therefore gives first.
const (
	receiptSuffix = "/receipt"
	guardsSuffix  = "/guards"
	seenSuffix    = "/seen"
	loadsInfix    = "/loads/"
	guardsInfix   = "/guards/"
)

// Agent is a live agent and its latest records, which must not be changed.
type Agent struct {
	ID     string
	Report wire.Report
	// Revision is that of the last whole Report. A census needs RevisionOf.
	Revision int64
	Receipt  wire.Receipt
	Guards   wire.Guards

	// loadRevisions has the loads that were written since Revision.
	loadRevisions map[string]int64
}

// RevisionOf is the revision at which the agent's load on a policy was stored.
func (a *Agent) RevisionOf(name string) int64 { return cmp.Or(a.loadRevisions[name], a.Revision) }

// take applies a whole record, and leaves the agent as it was if that is bad.
func (a *Agent) take(entry mirror.Entry, suffix string) (err error) {
	next := *a
	switch suffix {
	case "":
		next.Report, err = wire.Decode[wire.Report](entry.Value)
		next.Revision, next.loadRevisions = entry.Revision, nil
	case receiptSuffix:
		next.Receipt, err = wire.Decode[wire.Receipt](entry.Value)
	case guardsSuffix:
		next.Guards, err = wire.Decode[wire.Guards](entry.Value)
	default:
		err = errors.New("an agent has no such key")
	}
	if err == nil {
		*a = next
	}
	return err
}

// takePart applies one policy's load or guard. It changes the maps, so it needs a clone.
func (a *Agent) takePart(entry mirror.Entry, suffix string) error {
	if strings.HasPrefix(suffix, guardsInfix) {
		part, err := wire.Decode[wire.Guards](entry.Value)
		if err != nil {
			return err
		}
		return merge(a.Guards.ByPolicy, part.ByPolicy, wire.MaxGuards)
	}
	part, err := wire.Decode[wire.Report](entry.Value)
	if err != nil {
		return err
	}
	if err := merge(a.Report.Loads, part.Loads, caps.Policies); err != nil {
		return err
	}
	for name := range part.Loads {
		a.loadRevisions[name] = entry.Revision
	}
	return nil
}

func merge[E any](whole, part map[string]E, most int) error {
	size := len(whole)
	for name := range part {
		if _, known := whole[name]; !known {
			size++
		}
	}
	if size > most {
		return fmt.Errorf("it makes more than %d entries", most)
	}
	maps.Copy(whole, part)
	return nil
}

// clone gives an agent with maps of its own, none of them nil.
func (a Agent) clone() Agent {
	a.Report.Loads, a.Guards.ByPolicy, a.loadRevisions = copyOf(a.Report.Loads), copyOf(a.Guards.ByPolicy), copyOf(a.loadRevisions)
	return a
}

func copyOf[E any](entries map[string]E) map[string]E {
	copied := make(map[string]E, len(entries))
	maps.Copy(copied, entries)
	return copied
}
