package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestBadNetworksAreReportedOnTheirLines(t *testing.T) {
	const file = "policies:\n- name: a\n  rate: 1/s\n  key: ip\n  scope: instance\n  exceptions:\n  - {key: 10.0.0.1, block: true}\n  - {block: true, "
	for fields, want := range map[string]string{
		"network: 10.0.0.0/33":               ".network: must be an IP address, or a network",
		"network: office":                    ".network: must be an IP address, or a network",
		"network: 10.0.0.1/8":                ".network: has bits set after the first 8",
		"key: 10.0.0.1/8":                    ".key: has bits set after the first 8",
		"network: '::ffff:10.0.0.0/104'":     ".network: must be written as plain IPv4",
		"network: 10.0.0.1/32":               ".network: is the same key as that of exceptions[0]",
		"network: 10.0.0.0/8, key: 10.0.0.2": ": needs key or network, not both",
	} {
		if _, err := policy.Parse("f.yaml", []byte(file+fields+"}")); err == nil || !strings.Contains(err.Error(), "f.yaml:8: policies[0].exceptions[1]"+want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}
