package envoyconfig

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func parse(texts ...string) (*Config, error) {
	var files []file
	for i, text := range texts {
		files = append(files, file{fmt.Sprint("f", i), []byte(text)})
	}
	return build(files, true)
}

const head = "domain: d\ndescriptors:\n"

func TestMistakesArePlacedAndQuoteNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "f0: the file is empty",
		"descriptors: []":                  "f0:1: domain: is required",
		head + "- value: s3cret":           "f0:3: descriptors[0].key: is required",
		head + "- s3cret":                  "f0:3: descriptors[0]: expected fields",
		head + "- key: a*":                 "only a value can",
		head + "- {key: a, ratelimit: {}}": `unknown field "ratelimit"`,
		head + "- {key: a, value: s3cret}\n- {key: a, value: s3cret}":                "f0:4: descriptors[1]: duplicate descriptor",
		head + "- {key: a, descriptors: [{key: b}, {key: b}]}":                       "descriptors[0].descriptors[1]: duplicate descriptor",
		head + "- {key: a, value: s3cret, share_threshold: true}":                    "share_threshold: needs a value with a *",
		head + "- {key: a, rate_limit: {requests_per_unit: 1}}":                      "invalid unit",
		head + "- {key: a, rate_limit: {unit: minutes}}":                             "invalid unit",
		head + "- {key: a, rate_limit: {unit: day, unlimited: true}}":                "cannot go with unlimited",
		head + "- {key: a, rate_limit: {unit: day, requests_per_unit: 5e9}}":         "out of range",
		head + "- {key: a, rate_limit: {unit: day, shadow_mode: true}}":              `unknown field "shadow_mode"`,
		head + "- {key: a, rate_limit: {unit: day, replaces: [{name: }]}}":           "replaces[0]: needs a name",
		head + "- {key: a, rate_limit: {unit: day, name: n, replaces: [{name: n}]}}": "cannot replace itself",
		head + "- &loop {key: a, descriptors: [*loop]}":                              "nested more than",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v; want %q", text, err, want)
		}
	}
	if _, err := parse(head+"- key: a", head+"- key: a"); err == nil || !strings.Contains(err.Error(), "f1: descriptors[0]: duplicate") {
		t.Errorf("one descriptor in two merged files: %v", err)
	}
}

func TestAnIDLastsUntilTheUnitChanges(t *testing.T) {
	id := func(limit string) string {
		c, err := parse(head + "- {key: a, value: b, rate_limit: {" + limit + "}}")
		if err != nil {
			t.Fatal(err)
		}
		return c.Rules[0].ID
	}
	if first := id("unit: day"); first != id("unit: DAY, requests_per_unit: 5, name: n") || first == id("unit: hour") {
		t.Error("the ID must depend on the unit, and on nothing else in rate_limit")
	}
}

// words returns every string of up to n of the letters.
func words(letters string, n int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < n; i++ {
		for _, letter := range letters {
			all = append(all, all[i]+string(letter))
		}
	}
	return all
}

func TestWildcardsAgreeWithRegexps(t *testing.T) {
	values := words("ab", 6)
	for _, pattern := range words("ab*", 6) {
		if !strings.Contains(pattern, "*") {
			continue
		}
		reference := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$")
		for _, value := range values {
			if got := matches(strings.Split(pattern, "*"), value); got != reference.MatchString(value) {
				t.Fatalf("%q matches %q: %t", pattern, value, got)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("../rls/testdata/shop.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add(head + "- {key: " + strings.Repeat("é ", 50) + ", rate_limit: {unit: week}}")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(text)
		if err != nil {
			return
		}
		var policies policy.List
		for _, r := range c.Rules {
			if !r.Unlimited {
				policies = append(policies, policy.Policy{Name: r.ID, Rate: policy.Rate{Count: float64(r.RequestsPerUnit), Period: Window(r.Unit)}})
			}
		}
		if err := policies.Validate(); err != nil {
			t.Errorf("the rules do not make valid policies: %v", err)
		}
	})
}
