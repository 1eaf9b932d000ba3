package policy_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/policy"
)

func TestMistakesAboutPlansAndCalendars(t *testing.T) {
	const keyed = "key: caller; scope: redis; "
	const plans = keyed + "plan: caller; rate: 10/month; plans:;   pro:;     "
	for fields, expected := range map[string]string{
		plans + "rate: 99/month; zone: Asia/Tokyo":                                        "",
		keyed + "rate: 9/s; plan: caller; plans: {a: {rate: 5/m}, b: {burst: 50}, c: {}}": "",
		"rate: 10/d; zone: Europe/Paris":                                                  "",
		plans + "rate: 99/d":                                                              `f:9: policies[0].plans["pro"].rate: 99/d must have the period of the policy's rate, 10/month`,
		plans + "rate: 99":                                                                `f:9: policies[0].plans["pro"].rate: "99" has no period`,
		plans + "rate: 1.5/month":                                                         `f:9: policies[0].plans["pro"].rate: fixed_window counts whole requests`,
		plans + "burst: 5":                                                                `f:9: policies[0].plans["pro"].burst: a calendar month or day is a fixed window`,
		plans + "rat: 5/month":                                                            `f:9: policies[0].plans["pro"]: unknown field "rat"; did you mean rate?`,
		plans + "rate: 99/month; shards: 2":                                               `f:10: policies[0].shards: cannot go with plans`,
		keyed + "rate: 1/s; plans: {a: {}}":                                               `f:6: policies[0].plans: needs plan`,
		keyed + "rate: 1/s; plan: caller":                                                 `f:6: policies[0].plan: needs plans`,
		keyed + "rate: 1/s; plan: query:p; plans: {a: {}}":                                `f:6: policies[0].plan: must be header:NAME or caller`,
		keyed + "rate: 1/s; plan: caller; plans: {a b: {}}":                               `f:7: policies[0].plans["a b"]: "a b" must be up to 63`,
		keyed + "rate: 1/s; plan: caller; plans: {a: {}}; adapt: {cpu: 0.5}":              `f:8: policies[0].adapt: cannot move the rates that plans promise`,
		keyed + "rate: 1/s; exceptions: [{key: a, rate: 5/month}]":                        `f:6: policies[0].exceptions[0].rate: a rate by the month needs`,
		"rate: 1/s; plan: caller; plans: {a: {}}":                                         `policies[0].key: is required with plans`,
		"rate: 10/month; zone: Mars/Olympus":                                              `f:4: policies[0].zone: "Mars/Olympus" is not a known time zone`,
		"rate: 10/h; zone: UTC":                                                           `f:4: policies[0].zone: goes only with a rate by the month or the day`,
		"rate: 10/month; algorithm: token_bucket":                                         `f:4: policies[0].algorithm: a calendar month or day is a fixed_window`,
		"rate: 10/month; adapt: {cpu: 0.5}":                                               `f:4: policies[0].adapt: cannot move a count`,
		"rate: 10/month; schedule: [{name: a, zone: UTC, days: [sun], rate: 1/s}]":        `f:4: policies[0].schedule[0].rate: 1/s must have the period`,
	} {
		_, err := policy.Parse("f", []byte("policies:\n  - name: a\n    "+strings.ReplaceAll(fields, "; ", "\n    ")))
		switch {
		case expected == "" && err == nil:
		case expected == "" || err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "\n"):
			t.Errorf("%s:\n got %v\nwant %s", fields, err, expected)
		}
	}
}
