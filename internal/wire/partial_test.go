package wire_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

func partialOverrides(expires time.Time) (block, pin, shed wire.Override) {
	block = wire.Override{Block: true, Expires: expires}
	block.SetKey("api", "key_0123456789abcdef0123456789ab")
	pin = wire.Override{Pin: policy.Rate{Count: 5, Period: time.Minute}, Expires: expires}
	pin.SetKey("api", "192.0.2.7")
	return block, pin, wire.Override{ShedBelow: "high", Expires: expires}
}

// The fixtures also hold each release to working out a key's ID in the same way.
func TestVersion2Overrides(t *testing.T) {
	block, pin, shed := partialOverrides(time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC))
	checkStored(t, "v2/block.json", block)
	checkStored(t, "v2/key-pin.json", pin)
	checkStored(t, "v2/shed.json", shed)
	checkStored(t, "v1/question.json", wire.Question{Policy: "api", Plan: "pro", Sealed: map[string][]byte{"web-1": {1, 2, 3}}})
	checkStored(t, "v2/answering-receipt.json", wire.Receipt{Revision: 42, PublicKey: []byte{4, 5, 6}, Answers: map[string][]wire.Finding{"q": {{
		Policy: "api", Allowance: &wire.Allowance{Plan: "pro", Limit: 5, Used: 5, Reset: 60}, Refused: &wire.Refusal{Reason: "rate", Priority: "low", Ago: 2},
	}}}})
}

func TestPartialOverridesLeaveThePolicysLimitAloneUntilTheyExpire(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	block, pin, shed := partialOverrides(now.Add(time.Hour))
	all := wire.Overrides{block.Slot("api"): &block, pin.Slot("api"): &pin, shed.Slot("api"): &shed}
	state, err := wire.Decode[wire.State](encode(t, wire.State{Overrides: all}))
	if got := state.Overrides.Partial(now); err != nil || !reflect.DeepEqual(got, map[string][]*wire.Override{"api": {&shed, &block, &pin}}) {
		t.Errorf("the state file gave %+v, %v", got, err)
	}
	if got := all.Effect("api", now); got != (wire.Override{}) {
		t.Errorf("the whole policy has %+v", got)
	}
	if got := all.Partial(now.Add(time.Hour)); len(got) > 0 {
		t.Errorf("%+v outlast their time", got)
	}
}

func TestAMuddledOverrideIsRefused(t *testing.T) {
	const id = `"key_id":"0123456789abcdef0123456789abcdef"`
	for _, fields := range []string{
		`"block":true`, id, id + `,"block":true,"pin":"1/s"`, id + `,"shadow":true`, `"key":"***","pin":"1/s"`,
		`"key_id":"01","block":true`, `"shed_below":"urgent"`, `"shed_below":"high","pin":"1/s"`,
	} {
		if _, err := wire.Decode[wire.Override]([]byte(`{"version":2,"expires":"2027-01-02T03:04:05Z",` + fields + "}")); err == nil {
			t.Errorf("%s was taken", fields)
		}
	}
}
