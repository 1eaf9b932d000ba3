package rls_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const shop = "--envoy.config=testdata/shop.yaml"

func TestRules(t *testing.T) {
	script, err := os.ReadFile("testdata/shop.txt")
	testkit.Must(t, err)
	eachStore(t, func(t *testing.T, flags []string) {
		p := start(t, append(flags, shop)...)
		p.play(string(script))

		const year = 365 * 24 * 60 * 60
		for _, text := range []string{"shop tokens=z", "shop user=ann", "shop user=banned", "shop k=v,@limit=3"} {
			before := time.Now().Unix()
			s := p.call(text).Statuses[0]
			if reset := s.DurationUntilReset.GetSeconds(); reset > year-before%year+1 || reset < year-time.Now().Unix()%year-1 || s.CurrentLimit.Unit.String() != "YEAR" {
				t.Errorf("%s: %v, want a reset at the end of the year's window", text, s)
			}
		}
		shown := p.page("/metrics") + p.page("/rlconfig") + p.log.String()
		if strings.Contains(shown, "s3cret") || strings.Contains(shown, "banned") || !strings.Contains(shown, `policy="envoy.shop.user.path.`) {
			t.Errorf("want policies named by keys, and never a value:\n%s", shown)
		}
	})
}

func TestOverLimitVerdictDoesNotOutliveARaisedLimit(t *testing.T) {
	eachStore(t, func(t *testing.T, flags []string) {
		start(t, append(flags, shop)...).play(`
			shop*2 k=v,@limit=2 -> OK 0/2
			shop k=v,@limit=2   -> OVER !0/2
			shop k=v,@limit=2   -> OVER !0/2
			shop k=v,@limit=100 -> OK 99/100`)
	})
}

func TestOverridesMakeFewPolicies(t *testing.T) {
	p := start(t, shop)
	for n := 1; n < 300; n++ {
		p.play(fmt.Sprintf("shop*%d k=v,@limit=%[1]d -> OK 0/%[1]d\nshop k=v,@limit=%[1]d -> OVER !0/%[1]d", n))
	}
	refused := 0
	for n := range uint32(100) {
		req := request("shop k=v,@limit=1")
		req.Descriptors[0].Limit.Unit, req.Descriptors[0].Limit.UnitMultiplier = typev3.RateLimitUnit_SECOND, wrapperspb.UInt32(n+1)
		if _, err := p.ShouldRateLimit(t.Context(), req); status.Code(err) == codes.ResourceExhausted {
			refused++
		}
	}
	if n := strings.Count(p.page("/metrics"), `flyball_keys{policy="envoy-override.`); n != 64 || refused != 101-64 {
		t.Errorf("101 periods made %d policies and %d errors", n, refused)
	}
}

func TestAgentsShareCountsInRedis(t *testing.T) {
	server := testserver.StartRedis(t)
	flags := append(redisFlags(server), shop)
	agents := []*program{start(t, flags...), start(t, flags...)}
	var admitted atomic.Int32
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			resp, err := agents[i%2].ShouldRateLimit(t.Context(), request("shop file=s3cret"))
			if err == nil && resp.OverallCode.String() == "OK" {
				admitted.Add(1)
			}
		})
	}
	callers.Wait()
	if keys := fmt.Sprint(server.Do("keys", "*")); admitted.Load() != 9 || strings.Contains(keys, "s3cret") {
		t.Errorf("admitted %d of a limit of 9, under the keys %s", admitted.Load(), keys)
	}
	start(t, flags...).play("shop file=s3cret -> OVER !0/9")

	server.Stop()
	if answers := agents[0].ask("shop user=dee") + agents[0].ask("shop user=dee") + agents[0].ask("shop user=dee"); !strings.HasPrefix(answers, "OK") || !strings.Contains(answers, "OVER") {
		t.Errorf("without Redis: %s; want a share of the limit", answers)
	}
}

// configMap changes a folder's file as the kubelet does.
func configMap(t *testing.T, dir, text string) {
	t.Helper()
	data, err := os.MkdirTemp(dir, "..version")
	testkit.Must(t, err)
	write(t, data, "config.yaml", text)
	testkit.Must(t, os.Symlink(filepath.Base(data), filepath.Join(dir, "..next")))
	testkit.Must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	_ = os.Symlink("..data/config.yaml", filepath.Join(dir, "config.yaml")) // there after the first time
}

func TestReloadKeepsCountsAndTheLastGoodRules(t *testing.T) {
	eachStore(t, func(t *testing.T, flags []string) {
		const rules = "domain: d\ndescriptors: [{key: %s, rate_limit: &r {unit: year, requests_per_unit: %d}}, {key: %s, rate_limit: *r}]"
		dir := t.TempDir()
		configMap(t, dir, fmt.Sprintf(rules, "kept", 2, "gone"))
		p := start(t, append(flags, "--envoy.config="+dir)...)
		reloaded := func(good string) {
			testserver.Eventually(t, "the reload", func() bool {
				return strings.Contains(p.page("/metrics"), "\nflyball_envoy_config_last_reload_successful "+good)
			})
		}
		p.play("d*2 kept=a gone=a -> OK 0/2 0/2\nd kept=a -> OVER !0/2")

		configMap(t, dir, fmt.Sprintf(rules, "kept", -1, "gone"))
		reloaded("0")
		if p.play("d kept=a -> OVER !0/2"); !strings.Contains(p.log.String(), "config.yaml:2: descriptors[0].rate_limit.requests_per_unit") {
			t.Errorf("the log does not place the mistake:\n%s", &p.log)
		}

		configMap(t, dir, fmt.Sprintf(rules, "added", 5, "kept"))
		reloaded("1")
		p.play("d kept=a added=a gone=a -> OK 2/5 4/5 -")
		if metrics := p.page("/metrics"); strings.Contains(metrics, "envoy.d.gone") || !strings.Contains(metrics, "without_policy 0") {
			t.Errorf("the removed rule left something behind:\n%s", metrics)
		}
	})
}

func TestMistakesStopTheStart(t *testing.T) {
	twice := t.TempDir()
	write(t, twice, "a.yaml", "domain: d\ndescriptors: [{key: a, rate_limit: {unit: day}}]")
	write(t, twice, "more/b", "domain: d\ndescriptors: [{key: b, rate_limit: {unit: day}}]")
	for _, c := range []struct {
		args string
		exit int
		want string
	}{
		{"--envoy.config=absent.yaml", 1, "absent.yaml"},
		{"--envoy.config=" + t.TempDir(), 1, "no files"},
		{"--envoy.config=" + twice, 1, "duplicate domain"},
		{"--envoy.config=" + write(t, t.TempDir(), "f", "domain: d\ndescriptor: []"), 1, "f:2: unknown field"},
		{"--rls.listen-address=127.0.0.1:0", 2, "--envoy.config"},
		{shop + " --envoy.max-keys=0", 2, "--envoy.max-keys"},
		{shop + " --rls.listen-address=127.0.0.1:0 --rls.client-ca-file=ca", 2, "--rls.cert-file"},
		{shop + " --rls.listen-address=127.0.0.1:0 --rls.cert-file=absent --rls.key-file=absent", 1, "absent"},
	} {
		var log testkit.Log
		exit := sidecar.New().Run(t.Context(), strings.Fields(c.args+" --web.listen-address=127.0.0.1:0"), io.Discard, &log)
		if exit != c.exit || !strings.Contains(log.String(), c.want) {
			t.Errorf("%s: exit %d, %s; want %d, %q", c.args, exit, &log, c.exit, c.want)
		}
	}
	start(t, "--envoy.config="+twice, "--envoy.merge-domains", "--rls.shadow").play("d a=1 b=1 -> OK !0/0 !0/0")
}

func TestJSON(t *testing.T) {
	p := start(t, shop)
	const ann = `{"domain": "shop", "hits_addend": 2, "descriptors": [{"entries": [{"key": "user", "value": "ann"}]}]}`
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{ann, 200, `{"overallCode":"OK","statuses":[{"code":"OK","currentLimit":{"requestsPerUnit":2,"unit":"YEAR"},"durationUntilReset":"`},
		{ann, 429, `{"overallCode":"OVER_LIMIT"`},
		{"", 400, "RateLimitRequest"},
		{`{"domian": "shop"}`, 400, "domian"},
		{`{"domain": "shop"}`, 400, "descriptors"},
		{ann + strings.Repeat(" ", 1<<20), 413, "1048576"},
	} {
		if status, body := p.http(http.MethodPost, "/json", c.body); status != c.status || !strings.Contains(strings.ReplaceAll(body, " ", ""), c.want) {
			t.Errorf("%.50s: %d %s; want %d %s", c.body, status, body, c.status, c.want)
		}
	}
}
