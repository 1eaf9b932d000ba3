package loop

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// Decision is an adaptive.Decision as operators see it.
type Decision struct {
	Reason reason.Reason `json:"reason"`
	Signal string        `json:"signal,omitzero"`
	Text   string        `json:"text"`
	// Rate is what the law chose, a second, whether or not a pin beats it. It is zero if the law chose none.
	Rate float64 `json:"rate"`
	// Since is when the decision last changed in more than its readings.
	Since time.Time `json:"since"`
}

func explain(d adaptive.Decision, now time.Time) Decision {
	explained := Decision{Reason: d.Reason, Signal: d.Signal, Text: d.String(), Rate: d.Setting.Rate, Since: now.UTC().Truncate(time.Millisecond)}
	if d.Reason == reason.Steady {
		explained.Signal = "" // which healthy signal is nearest its target is noise
	}
	return explained
}

// sameAs ignores the readings in the text, which differ at every tick. So a steady fleet logs and stores nothing.
func (d Decision) sameAs(other Decision) bool {
	return d.Reason == other.Reason && d.Signal == other.Signal && d.Rate == other.Rate && d.cause() == other.cause()
}

// cause tells apart the ways in which a signal can be missing. It drops digits, such as a growing age.
func (d Decision) cause() string {
	if d.Reason != reason.NoData && d.Reason != reason.Easing {
		return ""
	}
	return strings.Join(strings.FieldsFunc(d.Text, unicode.IsDigit), "")
}

type decisionRecord struct {
	Version int `json:"version"`
	Decision
}

// decodeDecision gives the zero Decision for a value that it cannot read. The leader will replace it.
func decodeDecision(value []byte) Decision {
	var record decisionRecord
	if json.Unmarshal(value, &record) != nil || record.Version != policy.Version {
		return Decision{}
	}
	return record.Decision
}

// storedDecisions mirrors the decisions in etcd, by policy name.
type storedDecisions struct {
	mu     sync.Mutex
	byName map[string]Decision
}

func (s *storedDecisions) apply(batch etcdstore.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Whole {
		s.byName = map[string]Decision{}
	}
	for _, entry := range batch.Entries {
		if name := strings.TrimPrefix(entry.Key, etcdstore.DecisionsDir); entry.Deleted {
			delete(s.byName, name)
		} else {
			s.byName[name] = decodeDecision(entry.Value)
		}
	}
}

func (s *storedDecisions) all() map[string]Decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byName)
}

// outdated gives the values to write, and nil for those to delete, for etcd to hold these decisions.
func (s *storedDecisions) outdated(decisions map[string]Decision) map[string][]byte {
	stored, changes := s.all(), map[string][]byte{}
	for name, decision := range decisions {
		if !decision.sameAs(stored[name]) {
			changes[name], _ = json.Marshal(decisionRecord{policy.Version, decision}) // the law's rates are finite
		}
		delete(stored, name)
	}
	for name := range stored {
		changes[name] = nil
	}
	return changes
}
