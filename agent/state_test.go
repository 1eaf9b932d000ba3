package agent

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/internal/testkit"
)

const stateFixture = "../internal/wire/testdata/v1/state.json"

func TestVersion1StateFile(t *testing.T) {
	v, err := readState(stateFixture)
	testkit.Must(t, err)
	if len(v.settings) != 2 || v.settings["checkout"].Rate != 512.5 || v.overrides["checkout"].Why != "failover" {
		t.Errorf("got %+v", v)
	}
}

func TestStateFileIsWrittenOnceItCanBe(t *testing.T) {
	for name, then := range map[string]func(*fixture){
		"while running": func(*fixture) { time.Sleep(2 * saveEvery) },
		"on closing":    func(a *fixture) { _ = a.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				saved, err := readState(stateFixture)
				testkit.Must(t, err)
				a, path := startWith(t, "name: p, rate: 1/s"), filepath.Join(t.TempDir(), "unmounted", "state.json")
				a.update(func(s *sources) { s.saved = saved })
				a.run(func(ctx context.Context) { a.saveLoop(ctx, path) })
				a.saveDue.raise()
				time.Sleep(time.Minute + time.Second)

				testkit.Must(t, os.Mkdir(filepath.Dir(path), 0o700))
				then(a)
				if v, err := readState(path); err != nil || len(v.settings) != len(saved.settings) {
					t.Errorf("got %+v, %v", v, err)
				}
				if a.wantLog("saved the settings again"); strings.Count(a.logs.String(), "cannot save") != 1 {
					t.Errorf("want the failure logged once:\n%s", a.logs)
				}
			})
		})
	}
}
