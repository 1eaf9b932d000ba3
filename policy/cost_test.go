package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestCostIsReadOrExplained(t *testing.T) {
	for fields, want := range map[string]string{
		"rate: 9/s, cost: LLM_tokens":                "llm_tokens",
		"rate: 9/s, cost: 'response_header: X-Cost'": "response_header:X-Cost",
		"rate: 9/s, cost: 'header:X-Cost'":           "write llm_tokens or response_header:NAME",
		"rate: 9/s, cost: response_header":           "write llm_tokens or response_header:NAME",
		"rate: 9/s, cost: 5":                         "write llm_tokens or response_header:NAME",
		"rate: 9/s, cost: 'response_header:a b'":     "not a valid header name",
		"rate: 9/s, cost: 'llm_tokens:input'":        "takes no name",
		"concurrency: 9, cost: llm_tokens":           "is required with cost",
	} {
		switch parsed, err := policy.Parse("test.yaml", []byte("policies: [{name: api, "+fields+"}]")); {
		case err != nil && (!strings.Contains(want, " ") || !strings.Contains(err.Error(), want)):
			t.Errorf("%s: got %v, want %q", fields, err, want)
		case err == nil && parsed[0].Cost.String() != want:
			t.Errorf("%s: got %v, want %q", fields, parsed[0].Cost, want)
		}
	}
}
