package commands_test

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flyball/flyball/cmd/sim/internal/commands"
	"github.com/flyball/flyball/internal/testkit"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sim": func() { commands.New().Main() }})
}

func TestRunAndInspect(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/run"})
}

func TestExampleScenariosPass(t *testing.T) {
	testkit.Slow(t)
	paths, err := filepath.Glob("../../../../examples/scenarios/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, path := range paths {
		if code := commands.New().Run(t.Context(), []string{"run", path}, t.Output(), t.Output()); code != 0 {
			t.Errorf("%s: exit code %d", path, code)
		}
	}
}
