package wire_test

import (
	"math"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func checkStored[R wire.Record](t *testing.T, file string, want R) {
	t.Helper()
	stored := strings.TrimSpace(read(t, "testdata/"+file))
	if got, err := wire.Decode[R]([]byte(stored)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, %v", file, got, err)
	}
	if got := string(encode(t, want)); got != stored {
		t.Errorf("%s: encoded as %s", file, got)
	}
}

// The files in testdata/v1 and v2 are never rewritten: every later release must open them.
func TestVersion1Records(t *testing.T) {
	checkStored(t, "v1/adaptive-setting.json", wire.Setting{
		Policy: everyField(t)[0], Rate: 512.5, Burst: 50, Budget: policy.Duration(120 * time.Millisecond),
		Census: wire.Census{Agents: 3, Demand: 900, Revision: 42},
	})
	checkStored(t, "v1/keyed-setting.json", wire.Start(everyField(t)[1]))
	checkStored(t, "v1/override.json", wire.Override{
		Pin: policy.Rate{Period: time.Second}, Shadow: true, Expires: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), By: "ops", Why: "failover",
	})
	checkStored(t, "v1/report.json", wire.Report{
		Loads: map[string]wire.Load{"checkout": {Offered: 300, Admitted: 170.5, Throttled: 100}},
	})
	checkStored(t, "v1/receipt.json", wire.Receipt{
		Revision: 42, Digest: math.MaxUint64, Refused: map[string][]wire.RefusedKey{"per-address": {{Key: "192.0.2.*", Rate: 19.8}}},
	})
	checkStored(t, "v1/guards.json", wire.Guards{ByPolicy: map[string]wire.Guard{
		"checkout": {State: "overloaded", Reason: "neighbour", Cap: 12, Baseline: policy.Duration(38500 * time.Microsecond)},
		"search":   {State: "calm", Reason: "headroom", Cap: 40},
	}})
}

func TestVersion1RecordsForOperators(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	checkStored(t, "v1/leader.json", wire.Leader{ID: "controller-a"})
	checkStored(t, "v1/file.json", wire.File{Edition: 7, Digest: math.MaxUint64, Origin: "a:/flyball.yaml"})
	checkStored(t, "v1/file-with-cluster.json", wire.File{Edition: 7, Digest: 1, Origin: "a:/policies", Cluster: "k3v7q2m4x6ab"})
	checkStored(t, "v1/source.json", wire.Source{File: "shop/checkout.yaml"})
	checkStored(t, "v1/refusals.json", wire.Refusals{Files: map[string]string{"search.yaml": "it has a mistake"}})
	checkStored(t, "v1/stance.json", wire.Stance{Differs: true, MayPublish: true})
	checkStored(t, "v1/seen.json", wire.Seen{Connected: at})
	checkStored(t, "v1/decision.json", wire.Decision{
		Reason: "cut", Signal: "p99", Text: "Cut from 500/s to 400/s: p99 is 300ms against a target of 200ms.", Rate: 400, Since: at,
	})
	checkStored(t, "v1/event.json", wire.Event{
		Time: at, Kind: wire.OverrideEvent, Policy: "checkout", Action: "pin", Text: "Pinned at 5/s.", By: "ops", Why: "failover", Expires: at.Add(time.Hour),
	})
}

func TestVersion1State(t *testing.T) {
	want := wire.State{
		Settings: map[string]*wire.Setting{
			"checkout":    stored[wire.Setting](t, "v1/adaptive-setting.json"),
			"per-address": stored[wire.Setting](t, "v1/keyed-setting.json"),
		},
		Overrides: wire.Overrides{"checkout": stored[wire.Override](t, "v1/override.json")},
	}
	if got := stored[wire.State](t, "v1/state.json"); !reflect.DeepEqual(*got, want) {
		t.Errorf("got %+v", got)
	}
	if got, err := wire.Decode[wire.State](encode(t, want)); !reflect.DeepEqual(got, want) {
		t.Errorf("it came back as %+v, %v", got, err)
	}
}

func stored[R wire.Record](t *testing.T, file string) *R {
	t.Helper()
	record, err := wire.Decode[R]([]byte(read(t, "testdata/"+file)))
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	return &record
}

func TestARecordWrittenByHandOpens(t *testing.T) {
	got, err := wire.Decode[wire.Limit]([]byte("{ \"rate\": 5, \"burst\": 1,\n\"version\": 2 }\n"))
	if got != (wire.Limit{Rate: 5, Burst: 1}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARecordForOperatorsMayHaveUnknownFields(t *testing.T) {
	if got, err := wire.Decode[wire.Stance]([]byte(`{"version":1,"differs":true,"novel":1}`)); !got.Differs {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestVersion2Records(t *testing.T) {
	const at = 1798859045e9
	checkStored(t, "v2/quota-limit.json", wire.Limit{Rate: 10, Burst: 10, Census: wire.Census{
		Agents: 2, Demand: 9, Revision: 42, Missing: 1, Held: 2.5, Spent: wire.Spent{Used: 6, Before: 3, At: at}, Idle: 4,
	}})
	checkStored(t, "v2/quota-report.json", wire.Report{Loads: map[string]wire.Load{"quota": {
		Offered: 9, Admitted: 6,
		Answers: wire.Answers{Measured: true, Admitted: 6, Throttled: 2, Refused: 1},
		Claim:   wire.Claim{Total: 70, Counted: 64, At: at},
	}}})
	checkStored(t, "v2/limit.json", wire.Limit{
		Rate: 512.5, Burst: 50, Budget: policy.Duration(120 * time.Millisecond), Census: wire.Census{Agents: 3, Demand: 900, Revision: 42},
	})
	checkStored(t, "v2/receipt.json", wire.Receipt{Revision: 42, Digest: 7, ReadsLimits: true, RedisDown: true})
	p := policy.Policy{Name: "checkout", Adapt: &policy.Adapt{P99: policy.Duration(200 * time.Millisecond)}}
	setting := wire.Start(p)
	checkStored(t, "v2/no-rate-setting.json", setting)
	setting.SetRate(300)
	checkStored(t, "v2/called-for-setting.json", setting)
	checkStored(t, "v2/report.json", wire.Report{
		Loads: map[string]wire.Load{"checkout": {Offered: 300, Admitted: 200, Throttled: 100, Timed: true}},
	})
}

func decodeError[R wire.Record](data []byte) error {
	_, err := wire.Decode[R](data)
	return err
}

func TestBadRecordsAreRefusedWithTheCause(t *testing.T) {
	decoders := map[string]func([]byte) error{
		"adaptive-setting": decodeError[wire.Setting],
		"event":            decodeError[wire.Event],
		"state":            decodeError[wire.State],
		"override":         decodeError[wire.Override],
		"report":           decodeError[wire.Report],
		"guards":           decodeError[wire.Guards],
	}
	for _, c := range []struct{ file, old, edit, want string }{
		{"adaptive-setting", `"version":1`, `"version":3,"novel":1`, "version 3 is newer"},
		{"adaptive-setting", `"version":1,`, ``, "the version must be given"},
		{"adaptive-setting", `512.5`, `5001`, "outside the policy's bounds, 50/s to 5000/s"},
		{"adaptive-setting", `"rate":512.5,`, ``, "outside the policy's bounds"},
		{"adaptive-setting", `512.5`, `NaN`, "invalid character"},
		{"adaptive-setting", `512.5`, `1e999`, "1e999"},
		{"adaptive-setting", `512.5,"burst":50`, `512.5,"burst":-1`, "burst: must be"},
		{"adaptive-setting", `"120ms"`, `"-1s"`, "budget"},
		{"adaptive-setting", `"agents":3`, `"agents":-3`, "census"},
		{"adaptive-setting", `"cpu":0.8`, `"cpu":80`, "policy.adapt.cpu"},
		{"adaptive-setting", `"mode"`, `"mood"`, `unknown field "mood"`},
		{"adaptive-setting", `42}}`, `42}} {}`, "after top-level value"},
		{"adaptive-setting", `42}}`, `42`, "unexpected end"},
		{"adaptive-setting", `{`, strings.Repeat(" ", 2<<20) + `{`, "larger than 2 MiB"},
		{"override", `"0/s"`, `"-5/s"`, "negative"},
		{"override", `"pin":"0/s","shadow":true,`, ``, "needs pin or shadow"},
		{"override", `"expires":"2027-01-02T03:04:05Z",`, ``, "expires"},
		{"event", `"version":1`, `"version":2`, "version 2 is newer"},
		{"event", `"version":1,`, ``, "the version must be given"},
		{"state", `"version":1`, `"version":2`, "version 2 is newer"},
		{"state", `512.5`, `5001`, "settings[0]: invalid setting"},
		{"state", `"0/s"`, `"-5/s"`, `overrides["checkout"]`},
		{"report", `300`, `-300`, `loads["checkout"]`},
		{"report", `300`, `1e308`, `loads["checkout"]`},
		{"guards", `"version":1`, `"version":3`, "version 3 is newer"},
		{"guards", `"cap":12`, `"cap":-1`, `guards["checkout"]`},
		{"guards", `"38.5ms"`, `"-1s"`, `guards["checkout"]`},
		{"guards", `"calm"`, `""`, `guards["search"]`},
		{"guards", `"neighbour"`, `"a <b> c"`, `guards["checkout"]`},
		{"guards", `"neighbour"`, `"` + strings.Repeat("a", 33) + `"`, `guards["checkout"]`},
		{"guards", `"cap"`, `"hat"`, `unknown field "hat"`},
	} {
		stored := strings.Replace(read(t, "testdata/v1/"+c.file+".json"), c.old, c.edit, 1)
		if err := decoders[c.file]([]byte(stored)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s without %s: got %v, want %s", c.file, c.old, err, c.want)
		}
	}
}

func TestEncodeRefusesWhatCannotBeStored(t *testing.T) {
	if data, err := wire.Encode(wire.Setting{Rate: math.NaN()}); err == nil {
		t.Errorf("NaN encoded as %s", data)
	}
}

func FuzzDecode(f *testing.F) {
	fixtures, _ := filepath.Glob("testdata/v*/*.json")
	for _, path := range fixtures {
		f.Add([]byte(read(f, path)))
	}
	checkout := everyField(f)[0]
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := wire.Decode[wire.Setting](data); err == nil {
			mustEnforce(t, s)
		}
		if l, err := wire.Decode[wire.Limit](data); err == nil {
			if s, err := wire.Join(&checkout, l); err == nil {
				mustEnforce(t, s)
			}
		}
		if o, err := wire.Decode[wire.Override](data); err == nil && !limiter.ValidAmount(o.Pin.PerSecond()) {
			t.Fatalf("accepted %+v", o)
		}
		readsBack[wire.Receipt](t, data)
		readsBack[wire.Guards](t, data)
		readsBack[wire.Report](t, data)
		readsBack[wire.State](t, data)
		readsBack[wire.Decision](t, data)
		readsBack[wire.Event](t, data)
		readsBack[wire.File](t, data)
		readsBack[wire.Stance](t, data)
		readsBack[wire.Leader](t, data)
		readsBack[wire.Seen](t, data)
	})
}

// readsBack checks that whatever decodes as an R can be stored and read again.
func readsBack[R wire.Record](t *testing.T, data []byte) {
	record, err := wire.Decode[R](data)
	if err != nil {
		return
	}
	again, err := wire.Encode(record)
	if err != nil {
		return // JSON reads some times, such as those with an offset of a day, that it will not write
	}
	if _, err := wire.Decode[R](again); err != nil {
		t.Fatalf("%s does not read back: %v", again, err)
	}
}
