package check

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBatchMistakesAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		`{"checks": [{"policy": "a"}`:                "unexpected end",
		`[{"policy": "a"}]`:                          "not an object",
		`{"check": []}`:                              "unknown field",
		`{"checks": {"policy": "a"}}`:                "not a list",
		`{"checks": []}`:                             "1 to 100",
		`{"checks": ["a"]}`:                          "a check is not an object",
		`{"checks": [{"policy": "a", "key": 7}]}`:    "key must be a string",
		`{"checks": [{"policy": "a", "cost": "7"}]}`: "cost must be a number",
		`{"checks": ` + strings.Repeat("[", 200_000): "depth",
	} {
		if _, fault := parseBatch([]byte(body), nil); fault == nil || !strings.Contains(fault.Message, want) {
			t.Errorf("%.60s: got %+v, want %q", body, fault, want)
		}
	}
}

// FuzzBatch has encoding/json write each batch that is accepted, with every field of a check, and reads it both ways.
func FuzzBatch(f *testing.F) {
	f.Add([]byte(`{"checks": [{"policy": "a", "key": "k\"\u00e9\ud83d\ude00", "cost": 1.5e2, "hold": 3}, {"Policy": "b", "cost": null}]}`))
	f.Add([]byte(`{"CHECKS":[{"priority":"low","tenant":"<t>","plan":"pro","ip":"::1","key":null}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		checks, fault := parseBatch(body, nil)
		if fault != nil || !utf8.Valid(body) {
			return
		}
		written, err := json.Marshal(struct{ Checks []check }{checks})
		if err != nil { // a number too large for a float, which the handler refuses
			return
		}
		again, fault := parseBatch(written, nil)
		if fault != nil || !reflect.DeepEqual(again, checks) {
			t.Fatalf("%s became %+v, %+v", written, again, fault)
		}
		var want struct{ Checks []check }
		if json.Unmarshal(written, &want) != nil || !reflect.DeepEqual(want.Checks, again) {
			t.Fatalf("%s: got %+v, want %+v", written, again, want.Checks)
		}
	})
}

func TestBatchIsReadAsEncodingJSONReadsIt(t *testing.T) {
	body := []byte(` { "Checks" : [{"policy": "a", "k\u0065y": "k\"\u00e9\ud83d\ude00", "cost": 1.5e2, "hold": 3, "size": 9},
		{"Policy": "b", "cost": null, "key": null, "priority": "low", "tenant": "t", "plan": "pro", "IP": "::1"}]}`)
	var want struct{ Checks []check }
	if err := json.Unmarshal(body, &want); err != nil {
		t.Fatal(err)
	}
	if got, fault := parseBatch(bytes.TrimSpace(body), nil); !reflect.DeepEqual(got, want.Checks) {
		t.Errorf("got %+v, %+v; want %+v", got, fault, want.Checks)
	}
}
