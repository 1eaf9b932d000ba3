package rls_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

const policies = `
policies:
  - {name: site, rate: 10/d, burst: 10, scope: SCOPE}
  - {name: trial, rate: 1/d, mode: shadow, scope: SCOPE}
  - {name: per-ip, rate: 2/d, burst: 2, key: ip, scope: SCOPE}
  - {name: odd, rate: 10/30s, algorithm: sliding_window, scope: SCOPE}
  - {name: slow, rate: 0.001/s, scope: SCOPE}
  - name: per-user
    rate: 3/d
    burst: 3
    key: header:X-Api-Key
    scope: SCOPE
    exceptions: [{key: vip, rate: 50/d, burst: 50}, {key: staff, exempt: true}, {key: spam, block: true}]
`

func TestDescriptorsNamePolicies(t *testing.T) {
	eachStore(t, func(t *testing.T, flags []string) {
		scope := map[bool]string{true: "instance", false: "redis"}[flags == nil]
		p := start(t, append(flags, "--config.file="+write(t, t.TempDir(), "f", strings.ReplaceAll(policies, "SCOPE", scope)))...)
		p.play(`
			edge*3 policy=site policy=per-user,user=ann -> OK 7/10 0/3
			edge policy=site user=ann,policy=per-user   -> OVER 7/10 !0/3
			edge policy=site,@hits=8                    -> OVER !7/10
			edge policy=site,priority=HIGH,tenant=a     -> OK 6/10
			edge policy=per-user,org=a/b,user=c         -> OK 2/3
			edge policy=per-user,org=a,user=b/c         -> OK 2/3
			edge policy=per-user,user=vip               -> OK 49/50
			edge policy=per-user,user=staff             -> OK 4294967295
			edge policy=per-user,user=spam              -> OVER !0/0
			edge policy=per-ip,remote_address=2001:db8::1 -> OK 1/2
			edge policy=per-ip,remote_address=2001:db8::2 -> OK 0/2
			edge*2 policy=trial                         -> OK 1/1
			edge policy=odd policy=slow                 -> OK 9/20 0/4
			edge policy=misspelt user=ann               -> OK - -
			edge policy=per-user,user=bo,settle=y,@hits=9 -> OK 0/3
			edge policy=per-user,user=bo,@hits=0        -> OVER !0/3`)
		if wait := p.call("edge policy=per-user,user=ann").Statuses[0].DurationUntilReset.AsDuration().Hours(); wait < 7.9 || wait > 8.001 {
			t.Errorf("a refusal under 3/d says to come back in %v hours", wait)
		}
		if status, _ := p.http(http.MethodGet, "/v1/check?policy=per-user&key=ann", ""); status != http.StatusTooManyRequests {
			t.Errorf("/v1/check answered %d for a key that Envoy had exhausted", status)
		}
		if !strings.Contains(p.page("/metrics"), "flyball_rls_unmatched_descriptors_total 2\n") {
			t.Error("the descriptors with no policy were not counted")
		}
	})
}

func TestEnvoyFollowsTheControllersSetting(t *testing.T) {
	etcd := testserver.StartEtcd(t)
	p := start(t, "--etcd.endpoints="+etcd.Addr, shop)
	p.play("edge policy=checkout -> OK -")
	parsed, err := policy.Parse("f", []byte("policies: [{name: checkout, scope: instance, adapt: {p99: 200ms}}]"))
	testkit.Must(t, err)
	for _, rate := range []uint32{500, 0, 120} { // zero is no rate
		setting := wire.Start(parsed[0])
		setting.SetRate(float64(rate))
		record, err := wire.Encode(&setting)
		testkit.Must(t, err)
		_, err = etcd.Client().Put(t.Context(), "/flyball/control/settings/checkout", string(record))
		testkit.Must(t, err)
		testserver.Eventually(t, "the new limit", func() bool {
			return p.call("edge policy=checkout").Statuses[0].CurrentLimit.GetRequestsPerUnit() == rate
		})
	}
}

func TestPoliciesThatStateNoRate(t *testing.T) {
	p := start(t, "--config.file="+write(t, t.TempDir(), "f",
		"policies: [{name: guard, adapt: {p99: 1s}}, {name: bounded, adapt: {cpu: 80%, max_rate: 100/m}}]"))
	p.play(`
		edge*20 policy=guard,@hits=1000000 -> OK 4294967295
		edge policy=guard,@hits=0          -> OK 4294967295`)
	if limit := p.call("edge policy=bounded").Statuses[0].CurrentLimit; limit.GetRequestsPerUnit() != 100 || limit.GetUnit().String() != "MINUTE" {
		t.Errorf("max_rate: 100/m is described as %v", limit)
	}
	if !p.log.Has("admits everything under this policy") || p.log.Has(`service" policy=bounded`) {
		t.Errorf("want this way in to warn of the p99 policy alone in:\n%s", &p.log)
	}
}

func TestOnlyDescriptorsThatStandForRequestsAreCounted(t *testing.T) {
	p := start(t, "--config.file="+write(t, t.TempDir(), "f", strings.ReplaceAll(policies, "SCOPE", "instance")))
	p.play(`
		edge policy=site                  -> OK 9/10
		edge policy=site,@hits=0          -> OK 9/10
		edge policy=site,@refund=1        -> OK 10/10
		edge policy=site,settle=y,@hits=20 -> OK 0/10
		edge policy=site,@hits=0          -> OVER !0/10`)
	var counted []string
	for line := range strings.Lines(p.page("/metrics")) {
		name, _, _ := strings.Cut(line, "{")
		if (name == "flyball_requests_admitted_total" || name == "flyball_requests_refused_total") && !strings.HasSuffix(line, " 0\n") {
			counted = append(counted, line)
		}
	}
	if len(counted) != 2 || strings.Count(strings.Join(counted, ""), "} 1\n") != 2 {
		t.Errorf("want one admission and one refusal, got %q", counted)
	}
}

func TestALimitBesideAPolicyIsSaidToBeIgnored(t *testing.T) {
	p := start(t, "--config.file="+write(t, t.TempDir(), "f", strings.ReplaceAll(policies, "SCOPE", "instance")))
	p.play(`
		edge policy=site,@limit=1 -> OK 9/10
		edge policy=site,@limit=1 -> OK 8/10`)
	if n := strings.Count(p.log.String(), "also has a limit"); n != 1 {
		t.Errorf("%d warnings, want 1", n)
	}
}
