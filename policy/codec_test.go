package policy_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func encode(t testing.TB, record any) []byte {
	t.Helper()
	data, err := policy.Encode(record)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustEnforce(t *testing.T, s policy.Setting) {
	t.Helper()
	for _, share := range []float64{0, 0.3, 1} {
		if _, err := limiter.New(s.Params(share), 0); err != nil {
			t.Fatalf("the limiter refuses %+v: %v", s, err)
		}
	}
}

func checkStored[R any](t *testing.T, file string, decode func([]byte) (R, error), want R) {
	t.Helper()
	stored := strings.TrimSpace(read(t, "testdata/"+file))
	if got, err := decode([]byte(stored)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, %v", file, got, err)
	}
	if got := string(encode(t, want)); got != stored {
		t.Errorf("%s: encoded as %s", file, got)
	}
}

// The files in testdata/v1 and v2 are never rewritten: every later release must open them.
func TestVersion1Records(t *testing.T) {
	checkStored(t, "v1/adaptive-setting.json", policy.DecodeSetting, policy.Setting{
		Policy: everyField()[0], Rate: 512.5, Burst: 50, Budget: policy.Duration(120 * time.Millisecond),
		Census: policy.Census{Agents: 3, Demand: 900, Revision: 42},
	})
	checkStored(t, "v1/keyed-setting.json", policy.DecodeSetting, everyField()[1].Start())
	checkStored(t, "v1/override.json", policy.DecodeOverride, policy.Override{
		Pin: policy.Rate{Period: time.Second}, Shadow: true, Expires: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), By: "ops", Why: "failover",
	})
	checkStored(t, "v1/report.json", policy.DecodeReport, policy.Report{
		Loads: map[string]policy.Load{"checkout": {Offered: 300, Admitted: 170.5, Throttled: 100}},
	})
	checkStored(t, "v1/receipt.json", policy.DecodeReceipt, policy.Receipt{
		Revision: 42, Digest: math.MaxUint64, Refused: map[string][]policy.RefusedKey{"per-address": {{Key: "192.0.2.*", Rate: 19.8}}},
	})
	checkStored(t, "v1/guards.json", policy.DecodeGuards, policy.Guards{ByPolicy: map[string]policy.Guard{
		"checkout": {State: "overloaded", Reason: "neighbour", Cap: 12, Baseline: policy.Duration(38500 * time.Microsecond)},
		"search":   {State: "calm", Reason: "headroom", Cap: 40},
	}})
}

func TestVersion2Records(t *testing.T) {
	checkStored(t, "v2/limit.json", policy.DecodeLimit, policy.Limit{
		Rate: 512.5, Burst: 50, Budget: policy.Duration(120 * time.Millisecond), Census: policy.Census{Agents: 3, Demand: 900, Revision: 42},
	})
	checkStored(t, "v2/receipt.json", policy.DecodeReceipt, policy.Receipt{Revision: 42, Digest: 7, ReadsLimits: true, RedisDown: true})
	p := policy.Policy{Name: "checkout", Adapt: &policy.Adapt{P99: policy.Duration(200 * time.Millisecond)}}
	setting := p.Start()
	checkStored(t, "v2/no-rate-setting.json", policy.DecodeSetting, setting)
	setting.SetRate(300)
	checkStored(t, "v2/called-for-setting.json", policy.DecodeSetting, setting)
	checkStored(t, "v2/report.json", policy.DecodeReport, policy.Report{
		Loads: map[string]policy.Load{"checkout": {Offered: 300, Admitted: 200, Throttled: 100, Timed: true}},
	})
}

func TestBadRecordsAreRefusedWithTheCause(t *testing.T) {
	decoders := map[string]func([]byte) error{
		"adaptive-setting": func(b []byte) error { _, err := policy.DecodeSetting(b); return err },
		"override":         func(b []byte) error { _, err := policy.DecodeOverride(b); return err },
		"report":           func(b []byte) error { _, err := policy.DecodeReport(b); return err },
		"guards":           func(b []byte) error { _, err := policy.DecodeGuards(b); return err },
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
	for _, record := range []any{policy.Setting{Rate: math.NaN()}, nil, 7, struct{}{}} {
		if data, err := policy.Encode(record); err == nil {
			t.Errorf("%v encoded as %s", record, data)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"adaptive-setting", "keyed-setting", "override", "report", "receipt", "guards"} {
		f.Add([]byte(read(f, "testdata/v1/"+name+".json")))
	}
	for _, name := range []string{"no-rate-setting", "called-for-setting", "report", "limit", "receipt"} {
		f.Add([]byte(read(f, "testdata/v2/"+name+".json")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := policy.DecodeSetting(data); err == nil {
			mustEnforce(t, s)
		}
		if l, err := policy.DecodeLimit(data); err == nil {
			if s, err := everyField()[0].WithLimit(l); err == nil {
				mustEnforce(t, s)
			}
		}
		if o, err := policy.DecodeOverride(data); err == nil && !limiter.ValidAmount(o.Pin.PerSecond()) {
			t.Fatalf("accepted %+v", o)
		}
		if r, err := policy.DecodeReceipt(data); err == nil {
			if _, err := policy.DecodeReceipt(encode(t, r)); err != nil {
				t.Fatal(err)
			}
		}
		if g, err := policy.DecodeGuards(data); err == nil {
			if _, err := policy.DecodeGuards(encode(t, g)); err != nil {
				t.Fatal(err)
			}
		}
		if r, err := policy.DecodeReport(data); err == nil {
			if _, err := policy.DecodeReport(encode(t, r)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestRateSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"0/s": "0/s", "100 / min": "100/m", "10/30s": "10/30s", "5/60s": "5/m", "1_000/hour": "1000/h", "2.5/1.5s": "2.5/1.5s",
		"1e6/24h": "1000000/d", "1/7d": "1/7d", "1/90m": "1/1h30m", "1/10m": "1/10m", "3/ms": "3/1ms", "1/10h": "1/10h",
	} {
		if got, err := policy.ParseRate(text); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v, want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "/s", "5/", "5/10", "1,000/s", "5/M", "5/-1s", "-0/s", "Inf/s", "1/999us", "1/400d"} {
		if got, err := policy.ParseRate(text); err == nil {
			t.Errorf("%q read as %v", text, got)
		}
	}
}

func FuzzParseRate(f *testing.F) {
	f.Add("10/1h30m")
	f.Add("0.25/2d")
	f.Fuzz(func(t *testing.T, text string) {
		if rate, err := policy.ParseRate(text); err == nil {
			if again, err := policy.ParseRate(rate.String()); err != nil || again != rate {
				t.Fatalf("%v came back as %v, %v", rate, again, err)
			}
		}
	})
}
