package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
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

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	const name, shown = "é\x1b[2J\r\u009b.yaml", `é\u001b[2J\u000d\u009b.yaml`
	app := New("sim", "")
	app.Handle(app.Command("run", ""), func(_ context.Context, env Env) error {
		fmt.Fprintf(env.Stdout, "%s\tok\n", name)
		return errors.New(name)
	})
	var stdout, stderr strings.Builder
	app.Run(t.Context(), []string{"run"}, &stdout, &stderr)
	if stdout.String() != shown+"\tok\n" || stderr.String() != "sim: "+shown+"\n" {
		t.Errorf("wrote %q and %q", stdout.String(), stderr.String())
	}
}

// A panic ends a Go program with exitUsage, so no exit code may be taken to mean that a restart is useless.
func TestSystemdRestartsAfterAPanic(t *testing.T) {
	for _, program := range []string{"agent", "controller"} {
		unit, err := os.ReadFile("../../deploy/systemd/flyball-" + program + ".service")
		if err != nil {
			t.Fatal(err)
		}
		if text := string(unit); !strings.Contains(text, "\nRestart=on-failure\n") || strings.Contains(text, "ExitStatus=") {
			t.Errorf("the %s's unit does not restart it after every failure", program)
		}
	}
}
