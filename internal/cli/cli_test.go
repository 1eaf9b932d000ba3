package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestAnInterruptedCommandSaysSoAndFails(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	app := New("sim", "")
	app.Handle(app.Command("run", ""), func(ctx context.Context, _ Env) error { return ctx.Err() })
	var stderr strings.Builder
	if code := app.Run(ctx, []string{"run"}, io.Discard, &stderr); code != exitFailure || stderr.String() != "sim: interrupted\n" {
		t.Errorf("exit code %d, and %q", code, stderr.String())
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	for _, arg := range []string{"run", "--help", "--version"} {
		app := New("sim", "")
		app.Handle(app.Command("run", ""), func(_ context.Context, env Env) error {
			fmt.Fprintln(env.Stdout, "done")
			return nil
		})
		var stderr strings.Builder
		if code := app.Run(t.Context(), []string{arg}, fullDisk{}, &stderr); code != exitFailure || stderr.String() != "sim: no space left\n" {
			t.Errorf("%s: exit code %d, and %q", arg, code, stderr.String())
		}
	}
}
