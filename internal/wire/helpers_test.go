package wire_test

import (
	"os"
	"testing"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const everyFieldFile = "../../policy/testdata/every-field.yaml"

func everyField(t testing.TB) []policy.Policy {
	t.Helper()
	policies, err := policy.LoadFile(everyFieldFile)
	if err != nil {
		t.Fatal(err)
	}
	return policies
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parse(text string) ([]policy.Policy, error) { return policy.Parse("f.yaml", []byte(text)) }

func encode(t testing.TB, record wire.Record) []byte {
	t.Helper()
	data, err := wire.Encode(record)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustEnforce(t *testing.T, s wire.Setting) {
	t.Helper()
	for _, share := range []float64{0, 0.3, 1} {
		if _, err := limiter.New(s.Params(share), 0); err != nil {
			t.Fatalf("the limiter refuses %+v: %v", s, err)
		}
	}
}
