package controller

import (
	"testing"

	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func FuzzStoredRecords(f *testing.F) {
	f.Add([]byte(`{"version":1,"reason":"steady","signal":"p99","text":"p99 is 80ms","rate":5,"since":"2030-01-01T00:00:00Z"}`))
	f.Add([]byte(`{"version":1,"time":"2030-01-01T00:00:00Z","kind":"override","policy":"p","action":"pin","text":"5/s"}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		decision := decodeDecision(value)
		if stored, err := policy.Encode(decision); err == nil && !decodeDecision(stored).sameAs(decision) {
			t.Errorf("%s does not read back", stored)
		}
		event, err := etcdstore.DecodeEvent(etcdstore.Entry{Value: value, Revision: 7})
		if err == nil && event.Revision != 7 {
			t.Errorf("the value chose its own place in the history: %+v", event)
		}
	})
}
