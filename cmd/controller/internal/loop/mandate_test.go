package loop

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
)

func TestMandate(t *testing.T) {
	first := wire.File{Edition: 1, Digest: 1, Origin: "a"}
	second := wire.File{Edition: 2, Digest: 2, Origin: "a"}
	type sight struct {
		stored wire.File
		own    uint64
	}
	for what, c := range map[string]struct {
		origin string
		sights []sight
		may    bool
	}{
		"nothing is published":            {"b", []sight{{own: 9}}, true},
		"another file":                    {"b", []sight{{first, 9}}, false},
		"another file, edited":            {"b", []sight{{first, 9}, {first, 8}}, false},
		"another file, and etcd is wiped": {"b", []sight{{first, 9}, {own: 9}}, false},
		"the same file, edited":           {"b", []sight{{first, 1}, {first, 2}}, true},
		"left behind by an edit":          {"b", []sight{{first, 1}, {second, 1}}, false},
		"left behind, and then a restore": {"b", []sight{{first, 1}, {second, 1}, {first, 1}}, false},
		"up to date, and then a restore":  {"b", []sight{{second, 2}, {first, 2}}, true},
		"edited across a crash":           {"a", []sight{{first, 2}}, true},
	} {
		m := &mandate{origin: c.origin}
		var stance wire.Stance
		for _, s := range c.sights {
			m.observe(s.stored, s.own)
			stance, _ = m.stance(s.own)
		}
		if stance.MayPublish != c.may {
			t.Errorf("%s: got %+v", what, stance)
		}
	}
}

func TestAChangeOfLeaderAloneNeverDeletesOrRevertsAPolicy(t *testing.T) {
	f := newFixture(t, "policies: [{name: first, rate: 1/s}, {name: shared, rate: 10/s}]")
	other := testkit.File(t, "policies: [{name: second, rate: 1/s}, {name: shared, rate: 20/s}]")
	start := func(id, file string) *Controller {
		c := get(Start(Config{Files: []string{file}, Store: f.store, ID: id, Registerer: prometheus.NewRegistry(), Log: slog.New(f.log)}))(t)
		t.Cleanup(c.Close)
		return c
	}
	published := func() string {
		settings := f.settings()
		return fmt.Sprint(slices.Sorted(maps.Keys(settings)), settings["shared"].Rate)
	}
	awaitLeader := func(c *Controller) {
		t.Helper()
		testserver.Eventually(t, c.config.ID+" to lead", func() bool { return c.Status().Role == roleLeader })
	}
	const firstFile = "[first shared] 10"
	a := start("a", f.file)
	testserver.Eventually(t, "the first file", func() bool { return published() == firstFile })
	b := start("b", other)
	testserver.Eventually(t, "the mismatch to show", func() bool {
		status, _ := ReadStatus(t.Context(), f.store)
		return slices.Equal(status.FileDiffers, []string{"b"}) && slices.Equal(a.Status().FileDiffers, []string{"b"})
	})
	const metric = `# HELP flyball_controller_config_differs 1 while this controller's policy file is not the one that is published.
# TYPE flyball_controller_config_differs gauge
flyball_controller_config_differs 1
`
	testkit.Must(t, testutil.CollectAndCompare(b.metrics, strings.NewReader(metric), "flyball_controller_config_differs"))

	a.Close()
	awaitLeader(b)
	a = start("a", f.file)
	awaitLeader(a) // b makes way, so that edits of the published file still land
	a.Close()
	awaitLeader(b)
	if events := get(ReadHistory(t.Context(), f.store, "", 0))(t); published() != firstFile || len(events) != 2 {
		t.Fatalf("published %s, after %+v", published(), events)
	}

	testkit.Must(t, b.Reload())
	testserver.Eventually(t, "the second file, now that it was asked for", func() bool {
		return published() == "[second shared] 20" && len(b.Status().FileDiffers) == 0
	})
}
