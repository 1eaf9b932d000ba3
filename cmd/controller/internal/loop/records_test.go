package loop

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// The files in testdata/v1 are never rewritten: every later release must open them.
func TestVersion1Records(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	decision := decodeDecision(get(os.ReadFile("testdata/v1/decision.json"))(t))
	if decision != (Decision{Reason: "cut", Signal: "p99", Text: "Cut from 500/s to 400/s: p99 is 300ms against a target of 200ms.", Rate: 400, Since: at}) {
		t.Errorf("got %+v", decision)
	}
	event := get(etcdstore.DecodeEvent(etcdstore.Entry{Value: get(os.ReadFile("testdata/v1/event.json"))(t)}))(t)
	if event != (Event{
		Time: at, Kind: wire.OverrideEvent, Policy: "checkout", Action: "pin", Text: "Pinned at 5/s.", By: "ops", Why: "failover", Expires: at.Add(time.Hour),
	}) {
		t.Errorf("got %+v", event)
	}
}

func FuzzStoredRecords(f *testing.F) {
	f.Add([]byte(`{"version":1,"reason":"steady","signal":"p99","text":"p99 is 80ms","rate":5,"since":"2030-01-01T00:00:00Z"}`))
	f.Add([]byte(`{"version":1,"time":"2030-01-01T00:00:00Z","kind":"override","policy":"p","action":"pin","text":"5/s"}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		decision := decodeDecision(value)
		if stored, err := json.Marshal(decisionRecord{1, decision}); err == nil && !decodeDecision(stored).sameAs(decision) {
			t.Errorf("%s does not read back", stored)
		}
		event, err := etcdstore.DecodeEvent(etcdstore.Entry{Value: value, Revision: 7})
		if err == nil && event.Revision != 7 {
			t.Errorf("the value chose its own place in the history: %+v", event)
		}
	})
}
