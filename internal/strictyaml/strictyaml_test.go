package strictyaml_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/strictyaml"
)

type tree struct {
	Name     string           `json:"name"`
	Count    int8             `json:"count"`
	Seed     uint64           `json:"seed"`
	On       bool             `json:"on"`
	Every    time.Duration    `json:"every"`
	Share    float64          `json:"share" strict:"percent"`
	Tags     map[string]uint8 `json:"tags"`
	Children []tree           `json:"children"`
}

func (t *tree) Validate() error {
	var problems strictyaml.Problems
	if t.On && t.Every == 0 {
		problems.Add("every", "is needed when on")
	}
	return problems.Err()
}

func decode(text string) (into tree, err error) {
	err = strictyaml.Decode("f", []byte(text), &into)
	return into, err
}

func TestValuesAnchorsAndMerges(t *testing.T) {
	got, err := decode(`
x-a: &a {name: a, count: 1}
x-b: &b {<<: *a, name: b, seed: 2}
name: 007
count: 010
on: Yes
every: 2d
share: 12.5 %
tags: {k: 1}
children: [*a, {count: 3, <<: *b}, {<<: [*a, *b]}]
`)
	want := tree{Name: "007", Count: 10, On: true, Every: 48 * time.Hour, Share: 0.125, Tags: map[string]uint8{"k": 1},
		Children: []tree{{Name: "a", Count: 1}, {Name: "b", Count: 3, Seed: 2}, {Name: "a", Count: 1, Seed: 2}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// doubling is a short file whose aliases expand to 2^levels values.
func doubling(format string, levels int) string {
	text := "x-0: &a0 {name: a}\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d "+format+"\n", i, i-1)
	}
	return text + fmt.Sprintf("children: [*a%d]", levels)
}

func TestMistakesAndLimits(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"count: 128", `f:1: count: "128" is out of range`},
		{"seed: -1", "out of range"},
		{"on: maybe", "not true or false"},
		{"\nchildren:\n- name: a\n- on: true", "f:4: children[1].every: is needed when on"},
		{"tags: {a: 1, a: 2}", `"a" is given twice`},
		{"tags: {a.b: x}", `tags["a.b"]: "x" is not a number`},
		{"zzz: 1", "use one of name, count"},
		{"children: [{x-a: 1}]", "unknown field"},
		{"[a]", "expected fields"},
		{"{[a]: b}", "must be text"},
		{"<<: 5", "<< needs fields"},
		{"name: !env HOME", "tags are not supported"},
		{"name: *a", "quote a value that starts with *"},
		{"children:\n\t- name: a", "f:2: not valid YAML"},
		{"children: &c [{children: *c}]", "an anchor contains itself"},
		{"children: [&c {<<: *c}]", "an anchor contains itself"},
		{strings.Repeat("{children: [", 20) + strings.Repeat("]}", 20), "nested more than 32"},
		{doubling("{children: [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]}", 14), "with aliases expanded"},
		{doubling("{<<: [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]}", 14), "with aliases expanded"},
		{"x-a: &a {name: " + strings.Repeat("a", 1<<20) + "}\nchildren: [" + strings.Repeat("*a,", 20) + "]", "with aliases expanded"},
		{"children: [" + strings.Repeat("1,", 500) + "]", "stopped after 100 errors"},
		{strings.Repeat("#", strictyaml.MaxBytes+1), "larger than 4 MiB"},
	} {
		if _, err := decode(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %.200v, want %s", c.text, err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("x-a: &a {name: a, on: true, every: 1s}\ntags: {a: 1}\nchildren: [*a, {<<: [*a], share: 5%}]")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decode(text); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("%v does not name the file", err)
		}
	})
}
