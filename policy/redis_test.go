package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

func TestScopeRedisKeepsTheWholeRate(t *testing.T) {
	policies, err := policy.Parse("f.yaml", []byte("policies: [{name: p, rate: 100/s, concurrency: 8, scope: Redis, fallback: Admit, shards: 4}]"))
	if err != nil {
		t.Fatal(err)
	}
	setting := policies[0].Start()
	if share := setting.Params(1).Shared.Share; share != 0 {
		t.Errorf("with no census the share is %v, and not left to Redis's count", share)
	}
	setting.Census.Agents = 4
	got, want := setting.Params(0.25), limiter.Sharing{Fallback: limiter.FallbackAdmit, Share: 0.25, Shards: 4}
	if got.Rule.Rate != 100 || got.Rule.Burst != 100 || got.Concurrency != 2 || *got.Shared != want {
		t.Errorf("got %+v, %+v", got, got.Shared)
	}
}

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
