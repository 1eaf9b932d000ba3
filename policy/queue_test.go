package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestAQueueObjectiveNeedsSomethingToWaitFor(t *testing.T) {
	const queue = "queue: {size: 200, timeout: 2s}, "
	for fields, valid := range map[string]bool{
		"adapt: {queue: 20}":                          true,
		queue + "adapt: {queue: 20}":                  false,
		queue + "adapt: {queue: 20, p99: 1s}":         true,
		queue + "concurrency: 9, adapt: {queue: 20}":  true,
		queue + "concurrency: 9, adapt: {queue: 201}": false,
	} {
		_, err := policy.Parse("f.yaml", []byte("policies: [{name: p, rate: 100/s, "+fields+"}]"))
		if valid != (err == nil) || err != nil && !strings.Contains(err.Error(), "adapt.queue") {
			t.Errorf("%s: %v", fields, err)
		}
	}
}
