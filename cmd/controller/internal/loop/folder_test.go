package loop

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// Each controller has a copy of its own, as pods have of a ConfigMap.
func TestRefusedFilesKeepTheirPoliciesInAControllerThatNeverSawThemGood(t *testing.T) {
	f := newFixture(t, "")
	const scheduled = `policies: [{name: p, rate: 1/s, schedule: [{name: sale, zone: UTC, start: "2001-01-01 00:00", end: "2999-01-01 00:00", rate: 7/s}]}]`
	texts := map[string]string{"a.yaml": "policies: []", "b.yaml": scheduled, "c.yaml": "policies: [{name: q, rate: 2/s}]"}
	save := func(dir string) string {
		for name, text := range texts {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		return dir
	}
	start := func(dir string) *Controller {
		c := get(Start(Config{Files: []string{dir}, Store: f.store, ID: dir, Registerer: prometheus.NewRegistry(), Log: slog.New(f.log)}))(t)
		t.Cleanup(c.Close)
		return c
	}
	await := func(c *Controller, q float64, refused int) {
		t.Helper()
		testserver.Eventually(t, "the policies", func() bool {
			s, _ := ReadStatus(t.Context(), f.store)
			return s.Leader == c.config.ID && len(s.RefusedFiles) == refused && len(s.Policies) == 2 &&
				s.Policies[0].File == "b.yaml" && s.Policies[0].Rate == 7 && s.Policies[1].File == "c.yaml" && s.Policies[1].Rate == q
		})
	}
	first := start(save(t.TempDir()))
	await(first, 2, 0)
	cluster := get(f.store.File(t.Context()))(t).Cluster

	texts["a.yaml"], texts["b.yaml"] = "policies: [{name: q, rate: 9/s}]", "nonsense"
	save(first.config.Files[0])
	await(first, 2, 2)
	standby := start(save(t.TempDir()))
	testserver.Eventually(t, "the standby to agree", func() bool { return standby.file.latest.Load().Digest == first.file.latest.Load().Digest })
	first.Close()
	await(standby, 2, 2)
	standby.Close()

	texts["c.yaml"] = "policies: [{name: q, rate: 3/s}]"
	restarted := start(save(t.TempDir()))
	await(restarted, 3, 2)
	restarted.Close()
	emptied := start(t.TempDir())
	await(emptied, 3, 1)

	if events := get(ReadHistory(t.Context(), f.store, "", 0))(t); len(events) != 3 {
		t.Errorf("want two policies added and one changed; got %+v", events)
	}
	if now := get(f.store.File(t.Context()))(t).Cluster; cluster == "" || now != cluster {
		t.Errorf("the cluster was %q, and is %q", cluster, now)
	}
}
