package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestMistakesAboutRedis(t *testing.T) {
	for fields, want := range map[string]string{
		"rate: 1/s, fallback: admit":                "fallback: goes only with scope: redis",
		"rate: 1/s, scope: instance, shards: 2":     "shards: goes only with scope: redis",
		"rate: 1/s, scope: redis, shards: 65":       "shards: must be from 1 to 64",
		"rate: 1/s, scope: redis, fallback: refuze": "did you mean refuse?",
		"concurrency: 5, scope: redis":              "scope: redis keeps a rate",
	} {
		if _, err := policy.Parse("f.yaml", []byte("policies: [{name: p, "+fields+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}
