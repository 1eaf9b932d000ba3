package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/flyball/flyball/internal/testkit"
)

func TestForecastAndAutoscale(t *testing.T) {
	testkit.Slow(t)
	testscript.Run(t, testscript.Params{Dir: "testdata/forecast", Setup: func(env *testscript.Env) error {
		rows := []byte("time,count\n")
		for i := range 3 * 48 {
			rows = fmt.Appendf(rows, "2027-03-%02d %02d:%02d:00,%d\n", 1+i/48, i%48/2, i%2*30, 100+50*(i%2)+i/48)
		}
		return os.WriteFile(filepath.Join(env.WorkDir, "days.csv"), rows, 0o600)
	}})
}
