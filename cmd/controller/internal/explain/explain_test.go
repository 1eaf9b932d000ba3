package explain

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/policy"
)

var rewrite = flag.Bool("rewrite", false, "record what is said now")

func examples(t *testing.T) []policy.Policy {
	policies, err := policy.LoadFile("testdata/policies.yaml")
	testkit.Must(t, err)
	return policies
}

func TestTheWords(t *testing.T) {
	var got string
	for _, p := range examples(t) {
		got += p.Name + "\n  " + strings.Join(Policy(&p), "\n  ") + "\n"
	}
	if *rewrite {
		testkit.Must(t, os.WriteFile("testdata/policies.txt", []byte(got), 0o600))
	}
	want, err := os.ReadFile("testdata/policies.txt")
	testkit.Must(t, err)
	if got != string(want) || strings.Contains(got, "s3cret") {
		t.Errorf("got:\n%s", got)
	}
}

// A new field fails this until it has words, and an example.
func TestEveryFieldChangesTheWords(t *testing.T) {
	policies := examples(t)
	for _, part := range []func(*policy.Policy) any{
		func(p *policy.Policy) any { return p },
		func(p *policy.Policy) any { return p.Adapt },
	} {
		for field := range reflect.TypeOf(part(&policies[0])).Elem().Fields() {
			told := slices.ContainsFunc(policies, func(p policy.Policy) bool {
				before := Policy(&p)
				if p.Adapt != nil {
					p.Adapt = new(*p.Adapt)
				}
				if v := reflect.ValueOf(part(&p)); !v.IsNil() {
					v.Elem().FieldByIndex(field.Index).SetZero()
				}
				return !slices.Equal(before, Policy(&p))
			})
			if !told && field.Name != "Name" {
				t.Errorf("nothing is said of %s", field.Name)
			}
		}
	}
}
