package check

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/flyball/flyball/cmd/agent/internal/wayin"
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

// FuzzBatch holds parseBatch to encoding/json, wherever JSON's standard leaves only one reading.
func FuzzBatch(f *testing.F) {
	f.Add(`{"checks": [{"policy": "a", "k\u0065y": "k\"\u00e9\n", "cost": 1.5e2, "hold": 3, "size": -0}, {"Policy": "b", "cost": null}]}`)
	f.Add(` { "CHECKS" : [{"policy":"é","priority":"low","tenant":"<t>","plan":"pro","IP":"::1","key":null}]}`)
	f.Add(`{"checks": [{"policy": "a", "cots": 1}]}`)
	f.Add(`{"checks": [{"policy": "a", "cost": true}, null]}`)
	f.Fuzz(func(t *testing.T, body string) {
		got, fault := parseBatch([]byte(body), nil)
		if !json.Valid([]byte(body)) {
			if fault == nil {
				t.Fatalf("accepted as %+v", got)
			}
			return
		}
		if !utf8.ValidString(body) || strings.Contains(strings.ToLower(body), `\ud`) || isAmbiguous(gjson.Parse(body)) {
			return
		}
		var want struct{ Checks []check }
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&want)
		if err != nil && fault == nil {
			t.Fatalf("accepted as %+v, where encoding/json says %v", got, err)
		}
		usable := len(want.Checks) <= wayin.MaxPolicies && !slices.Contains(want.Checks, check{})
		if err == nil && usable && len(want.Checks) > 0 && !reflect.DeepEqual(got, want.Checks) {
			t.Fatalf("got %+v, %+v; want %+v", got, fault, want.Checks)
		}
	})
}

// isAmbiguous finds a name that is repeated or not ASCII, and a number too large for a float.
func isAmbiguous(v gjson.Result) bool {
	if v.Type != gjson.JSON {
		return math.IsInf(v.Num, 0)
	}
	seen := map[string]bool{}
	for key, value := range v.ForEach {
		name := strings.ToLower(key.Str)
		if v.IsObject() && seen[name] || utf8.RuneCountInString(key.Str) < len(key.Str) || isAmbiguous(value) {
			return true
		}
		seen[name] = true
	}
	return false
}

func TestBatchJoinsSurrogatesAndTakesTheLastOfARepeatedName(t *testing.T) {
	got, fault := parseBatch([]byte(`{"checks": [{"policy": "a", "policy": "b", "key": "\ud83d\ude00", "tenant": "cut\ud83d"}]}`), nil)
	if want := []check{{Policy: "b", Key: "\U0001F600", Tenant: "cut\uFFFD"}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, %+v; want %+v", got, fault, want)
	}
}
