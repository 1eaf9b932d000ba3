package policy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

const everyFieldFile = "testdata/every-field.yaml"

func everyField() []policy.Policy {
	perSecond := func(n float64) policy.Rate { return policy.Rate{Count: n, Period: time.Second} }
	return []policy.Policy{{
		Name: "checkout", Rate: perSecond(500), Burst: 50, Concurrency: 200, Scope: policy.Fleet, Mode: policy.Shadow,
		Priority: policy.Source{Kind: policy.FromHeader, Name: "X-Priority"},
		Tenant:   policy.Source{Kind: policy.FromQuery, Name: "org"},
		Queue:    policy.Queue{Size: 100, Timeout: policy.Duration(1500 * time.Millisecond)},
		Adapt: &policy.Adapt{
			P99: policy.Duration(200 * time.Millisecond), CPU: 0.8, Queue: 100, MinRate: perSecond(50), MaxRate: perSecond(5000),
			Signals: []policy.Signal{{Name: "backlog", Query: `sum(jobs_waiting{queue="orders"} > 0)`, Target: 1000}},
		},
	}, {
		Name: "per-address", Rate: policy.Rate{Count: 100, Period: time.Minute}, Algorithm: limiter.SlidingWindow,
		Key: policy.Source{Kind: policy.FromIP}, MaxKeys: 50000, Scope: policy.Instance,
		TrustedProxies: []netip.Prefix{
			netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("192.0.2.1/32"), netip.MustParsePrefix("2001:db8::/32"),
		},
		Exceptions: []policy.Exception{
			{Key: "::ffff:192.0.2.7", Exempt: true},
			{Key: "2001:DB8:0:1::9", Block: true},
			{Key: "198.51.100.4", Rate: policy.Rate{Count: 10, Period: 30 * time.Second}},
		},
	}}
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

func TestEveryFieldLoadsHoweverTheFileWasSaved(t *testing.T) {
	clean := read(t, everyFieldFile)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"capitals":         strings.NewReplacer("fleet", "FLEET", "shadow", "Shadow", "sliding", "Sliding", "key: ip", "key: IP").Replace(clean),
		"document markers": "---\n" + clean + "---\n", "no final newline": strings.TrimSpace(clean),
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, everyField()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestLoadFile(t *testing.T) {
	if got, err := policy.LoadFile(everyFieldFile); err != nil || len(got) != 2 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := policy.LoadFile("testdata/absent.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestEveryMistakeIsReportedOnceOnItsLine(t *testing.T) {
	_, err := parse(`policies:
  - name: a
    rat: 5/s
    algorithm: tokenbucket
    adapt:
      cpu: 80
  - name: a
    rate: 500
    key: ip
`)
	want := `f.yaml:3: policies[0]: unknown field "rat"; did you mean rate?
f.yaml:4: policies[0].algorithm: unknown value "tokenbucket"; did you mean token_bucket?
f.yaml:6: policies[0].adapt.cpu: 80 has no unit; write 80%
f.yaml:7: policies[1].scope: a limit per key cannot be split across the fleet; write scope: instance, and each agent allows each key the whole limit, or scope: redis for one allowance
f.yaml:7: policies[1].name: "a" is already the name of policies[0]
f.yaml:8: policies[1].rate: "500" has no period; write 500/s or 500/m`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestOneMistakeGivesOneError(t *testing.T) {
	const (
		base  = "name: a, rate: 10/s, "
		keyed = base + "scope: instance, key: ip, "
	)
	for fields, want := range map[string]string{
		"rate: 1/s":                                                        "name: is required",
		"name: a/b, rate: 1/s":                                             `name: "a/b" must be`,
		"name: .., rate: 1/s":                                              `name: ".." must be`,
		"name: a":                                                          "rate: is required unless adapt or concurrency",
		"name: a, rate: -1/s":                                              "rate: a rate cannot be negative",
		"name: a, rate: NaN/s":                                             "is not a rate",
		"name: a, rate: 1e15/ms":                                           "no greater than",
		"name: a, rate: 1/0s":                                              "is not a rate",
		"name: a, concurrency: 5, burst: 2":                                "rate: is required with burst",
		base + "concurrency: 0":                                            "concurrency: must be above zero",
		"name: a, rate: 0/s, adapt: {p99: 1s}":                             "rate: adapt needs a rate above zero",
		"name: a, burst: 5, adapt: {cpu: 1%}":                              "rate: is required with burst",
		"name: a, algorithm: leaky_bucket, adapt: {cpu: 1%}":               "rate: is required with burst or algorithm",
		"name: a, key: ip, scope: instance, adapt: {p99: 1s}":              "rate: is required with key",
		"name: a, scope: redis, adapt: {p99: 1s}":                          "scope: redis keeps a rate",
		"name: a, adapt: {p99: 1s, max_rate: 0/s}":                         "max_rate: must be above zero",
		"name: a, adapt: {p99: 1s, min_rate: 2/s, max_rate: 1/s}":          "max_rate: 1/s is below min_rate, 2/s",
		"name: a, rate: 0.5/s, algorithm: fixed_window":                    "counts whole requests",
		base + "rate: 2/s":                                                 `"rate" is given twice`,
		base + "burst: 0":                                                  "burst: must be above zero",
		base + "burst: 0.5":                                                "burst: must be from 1",
		base + "burst: .inf":                                               "is not a number",
		base + "burst: 5, algorithm: sliding_window":                       "burst: sliding_window has no burst",
		base + "concurrency: 1.5":                                          "is not a whole number",
		base + "mode: shadwo":                                              "did you mean shadow?",
		base + "scope: galaxy":                                             "use one of fleet, instance",
		base + "priority: ip":                                              "priority: must be header:NAME",
		base + "tenant: header":                                            "write header:NAME",
		base + "tenant: 'header:X Y'":                                      "is not a valid header name",
		base + "tenant: haeder:X":                                          "did you mean header?",
		base + "max_keys: 5":                                               "key: is required with max_keys",
		base + "exceptions: [{key: k, block: true}]":                       "key: is required with exceptions",
		base + "key: ip, scope: fleet":                                     "write scope: instance",
		base + "key: pth, scope: instance, max_keys: 1":                    "did you mean path?",
		base + "trusted_proxies: [lb.example]":                             "trusted_proxies[0]: \"lb.example\" is not an address",
		base + "queue: 5":                                                  "queue: expected fields (size, timeout)",
		base + "queue: {size: 5}":                                          "queue.timeout: a queue needs a timeout",
		base + "queue: {size: 5, timeout: 30}":                             "write 30ms or 30s",
		base + "adapt: ":                                                   "adapt: has no value",
		base + "adapt: {min_rate: 1/s}":                                    "adapt: needs at least one",
		base + "adapt: {p99: 999us}":                                       "adapt.p99: must be at least 1ms",
		base + "adapt: {p99: 131.072s}":                                    "under 131.072s",
		base + "adapt: {p99: 0s}":                                          "adapt.p99: must be above zero",
		base + "adapt: {p95: 1s}":                                          "did you mean p99?",
		base + "adapt: {cpu: 150%}":                                        "at most 100%",
		base + "adapt: {cpu: 1}":                                           "write 100% or 1%",
		base + "adapt: {queue: 1, min_rate: 11/s}":                         "min_rate: 11/s is above the rate, 10/s",
		base + "adapt: {queue: 1, min_rate: 0/s}":                          "min_rate: must be above zero",
		base + "adapt: {queue: 1, max_rate: 10/m}":                         "max_rate: 10/m is below the rate, 10/s",
		base + "adapt: {signals: [{name: cpu, query: x, target: 1}]}":      "signals[0].name: cpu is the name of a built-in",
		base + "adapt: {signals: [{name: s, target: 1}]}":                  "signals[0].query",
		base + "adapt: {signals: [{name: s, query: x}]}":                   "signals[0].target",
		base + "adapt: {signals: [&s {name: s, query: x, target: 1}, *s]}": "already the name of signals[0]",
		keyed + "exceptions: [{key: 10.0.0.0/33, block: true}]":            "must be an IP address",
		keyed + "exceptions: [{key: 10.0.0.1}]":                            "exactly one of",
		keyed + "exceptions: [{key: 10.0.0.1, rate: 1/s, block: true}]":    "exactly one of",
		keyed + "exceptions: [{key: 10.0.0.1, burst: 2, block: true}]":     "burst: goes only with rate",
		keyed + "exceptions: [{key: '1::1', block: true}, {key: '1::2', exempt: true}]": "same key as that of exceptions[0]",
	} {
		got, err := parse("policies: [{" + fields + "}]")
		if got != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n got %v\nwant %s", fields, err, want)
		}
	}
}

func TestAnUnfinishedFileIsNeverNoPolicies(t *testing.T) {
	text := read(t, everyFieldFile)
	for n := range len(text) {
		if got, err := parse(text[:n]); err == nil && len(got) == 0 {
			t.Errorf("the first %d bytes load as no policies", n)
		}
	}
	for text, want := range map[string]string{
		"# nothing yet\n":                 "the file is empty",
		"policies:\n":                     "write [] for none",
		"version: 1\n":                    "policies: is required",
		"version: 2\npolicies: []":        "newer than this release",
		"policies: []\n---\npolicies: []": "f.yaml:2: a second YAML document",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if got, err := parse("policies: []"); err != nil || len(got) != 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestErrorsNeverShowAnExceptionKey(t *testing.T) {
	for _, exceptions := range []string{
		"[{key: hunter2}]", "[hunter2]", "hunter2", "{hunter2: exempt}", "[{hunter2: exempt}]", "[{hunter2: a, hunter2: b}]",
		"[{key: hunter2, block: true}, {key: hunter2, block: true}]", "[{key: k, exempt: hunter2}]", "[{key: k, rate: hunter2}]",
		"[{key: *hunter2, block: true}]", "[{key: !hunter2 , block: true}]", "[{key:hunter2, block: true}]",
	} {
		_, err := parse("policies: [{name: a, rate: 1/s, scope: instance, key: caller, exceptions: " + exceptions + "}]")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", exceptions, err)
		}
	}
}

func TestPolicyCountLimit(t *testing.T) {
	var file strings.Builder
	file.WriteString("x-base: &base {rate: 5/s, adapt: {p99: 1s}}\npolicies:\n")
	for i := range caps.Policies {
		fmt.Fprintf(&file, "- {<<: *base, name: p%d}\n", i)
	}
	if got, err := parse(file.String()); err != nil || len(got) != caps.Policies || got[0].Adapt == got[1].Adapt {
		t.Errorf("got %d policies, %v", len(got), err)
	}
	if _, err := parse(file.String() + "- {<<: *base, name: extra}"); err == nil || !strings.Contains(err.Error(), "the most is 10000") {
		t.Errorf("got %v", err)
	}
}

func TestAPolicyTooLargeForEtcdIsRefused(t *testing.T) {
	p := everyField()[1]
	p.Key, p.Exceptions[0].Key = policy.Source{Kind: policy.FromPath}, strings.Repeat("k", 1<<20)
	if err := p.Validate(); err == nil || !strings.Contains(err.Error(), "bytes when stored") {
		t.Errorf("got %v", err)
	}
}

func TestDocumentedExamplesLoad(t *testing.T) {
	blocks := strings.Split(read(t, "../docs/policies.md"), "```yaml\n")[1:]
	if len(blocks) == 0 {
		t.Fatal("no examples")
	}
	for _, block := range blocks {
		example, _, _ := strings.Cut(block, "```")
		if _, err := parse(example); err != nil {
			t.Errorf("%s\n%v", example, err)
		}
	}
}
