package policy_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/flyball/flyball/policy"
)

func scheduled(events string) ([]policy.Policy, error) {
	return policy.Parse("f.yaml", []byte(`policies:
  - name: shop
    rate: 500/s
    adapt: {p99: 200ms, min_rate: 50/s, max_rate: 5000/s}
    schedule: [`+events+"]\n"))
}

func TestEventTimes(t *testing.T) {
	const paris = "zone: Europe/Paris, "
	for times, want := range map[string]string{ // each change in UTC, from 26 March to 1 November 2027
		paris + "start: 2027-07-01 09:00, end: 2027-07-01T17:00:00":                         "07-01 07:00, 07-01 15:00",
		"zone: Asia/Kolkata, start: 2027-07-01 00:00, end: 2027-07-02 00:00":                "06-30 18:30, 07-01 18:30",
		paris + "start: 2027-03-28 02:30, end: 2027-03-28 04:00":                            "03-28 01:00, 03-28 02:00", // 02:30 is skipped
		paris + "start: 2027-10-31 02:30, end: 2027-10-31 03:00":                            "10-31 00:30, 10-31 02:00", // 02:30 is repeated
		paris + "start: 2027-10-31 01:00, end: 2027-10-31 02:30":                            "10-30 23:00, 10-31 00:30",
		paris + "from: 09:00, to: 17:00, end: 2027-03-29 00:00, days: [sat, Sunday]":        "03-27 08:00, 03-27 16:00, 03-28 07:00, 03-28 15:00",
		paris + "from: 22:00, to: 6:00, start: 2027-10-25 00:00, days: [sat]":               "10-30 20:00, 10-31 05:00",
		paris + "days: [sun], start: 2027-10-25 00:00":                                      "10-30 22:00, 10-31 23:00",
		"zone: UTC, from: 18:00, to: 24:00, start: 2027-05-01 20:00, end: 2027-05-03 00:00": "05-01 20:00, 05-02 00:00, 05-02 18:00, 05-03 00:00",
	} {
		policies, err := scheduled("{name: sale, rate: 900/s, " + times + "}")
		if err != nil {
			t.Fatal(err)
		}
		var changes []string
		rate := 500.0
		for now := time.Date(2027, 3, 26, 0, 0, 0, 0, time.UTC); now.Month() < time.November; now = now.Add(15 * time.Minute) {
			if next := policies[0].At(now).Rate.PerSecond(); next != rate {
				rate, changes = next, append(changes, now.Format("01-02 15:04"))
			}
		}
		if got := strings.Join(changes, ", "); got != want {
			t.Errorf("%s: changes at %s, want %s", times, got, want)
		}
	}
}

func TestPolicyDuringAnEvent(t *testing.T) {
	const always = "zone: UTC, from: 00:00, to: 24:00, "
	for rates, want := range map[string][3]float64{
		"rate: 900/s":                         {900, 50, 5000},
		"max_rate: 9000/s":                    {500, 50, 9000},
		"min_rate: 2000/s":                    {2000, 2000, 5000},
		"max_rate: 100/s":                     {100, 50, 100},
		"min_rate: 6000/s, max_rate: 20000/s": {6000, 6000, 20000},
	} {
		policies, err := scheduled("{name: first, " + always + rates + "}, {name: second, " + always + "rate: 77/s}")
		if err != nil {
			t.Fatal(err)
		}
		p := policies[0].At(time.Unix(1e9, 0))
		if lowest, highest := p.Bounds(); [3]float64{p.Rate.PerSecond(), lowest, highest} != want || p.Schedule != nil {
			t.Errorf("%s: got %v from %v to %v, want %v", rates, p.Rate, lowest, highest, want)
		}
		if lowest, highest := policies[0].Bounds(); lowest != 50 || highest != 5000 {
			t.Errorf("%s: At changed the policy itself", rates)
		}
	}
}

func TestScheduleMistakes(t *testing.T) {
	const daily = "name: a, zone: UTC, from: 09:00, to: 10:00"
	for event, want := range map[string]string{
		"name: a, rate: 60/s, days: [mon]":                        "zone: is required",
		"name: a, rate: 60/s, days: [mon], zone: Local":           "not a known time zone",
		"name: a, rate: 60/s, days: [mon], zone: Europe/Pariss":   "not a known time zone",
		"name: a, rate: 60/s, zone: UTC":                          "needs start and end",
		"name: a, rate: 60/s, zone: UTC, from: 09:00":             "go together",
		"name: a, rate: 60/s, zone: UTC, from: 9am, to: 10:00":    "not a time of day",
		"name: a, rate: 60/s, zone: UTC, from: 9:00, to: 09:00":   "same as from",
		"name: a, rate: 60/s, zone: UTC, days: []":                "is empty",
		"name: a, rate: 60/s, zone: UTC, days: [mon-fri]":         "not one of mon",
		daily + ", rate: 60/s, end: 2027-01-01":                   "not a date and time",
		daily + ", rate: 60/s, end: 2027-01-01T09:00:00Z":         "no offset",
		daily + ", start: 2027-01-02 09:00, end: 2027-01-01 9:00": "not after the start",
		daily:                                   "needs at least one of rate",
		daily + ", rate: 9000/s":                "max_rate: 5000/s is below the rate, 9000/s",
		daily + ", min_rate: 9000/s":            "max_rate: 5000/s is below",
		daily + ", max_rate: 10/s":              "min_rate: 50/s is above",
		daily + ", rate: 0/s":                   "above zero",
		daily + "}, {" + daily + ", rate: 60/s": "already the name",
	} {
		if _, err := scheduled("{" + event + "}"); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.yaml:5: policies[0].schedule[") {
			t.Errorf("%s: got %v, want %q", event, err, want)
		}
	}
}
