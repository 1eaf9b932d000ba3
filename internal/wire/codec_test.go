package wire_test

import (
	"math"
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

func TestVersion2Records(t *testing.T) {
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

func TestBadRecordsAreRefusedWithTheCause(t *testing.T) {
	decoders := map[string]func([]byte) error{
		"adaptive-setting": func(b []byte) error { _, err := wire.Decode[wire.Setting](b); return err },
		"override":         func(b []byte) error { _, err := wire.Decode[wire.Override](b); return err },
		"report":           func(b []byte) error { _, err := wire.Decode[wire.Report](b); return err },
		"guards":           func(b []byte) error { _, err := wire.Decode[wire.Guards](b); return err },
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
	for _, name := range []string{"adaptive-setting", "keyed-setting", "override", "report", "receipt", "guards"} {
		f.Add([]byte(read(f, "testdata/v1/"+name+".json")))
	}
	for _, name := range []string{"no-rate-setting", "called-for-setting", "report", "limit", "receipt"} {
		f.Add([]byte(read(f, "testdata/v2/"+name+".json")))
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
		if r, err := wire.Decode[wire.Receipt](data); err == nil {
			if _, err := wire.Decode[wire.Receipt](encode(t, r)); err != nil {
				t.Fatal(err)
			}
		}
		if g, err := wire.Decode[wire.Guards](data); err == nil {
			if _, err := wire.Decode[wire.Guards](encode(t, g)); err != nil {
				t.Fatal(err)
			}
		}
		if r, err := wire.Decode[wire.Report](data); err == nil {
			if _, err := wire.Decode[wire.Report](encode(t, r)); err != nil {
				t.Fatal(err)
			}
		}
	})
}
