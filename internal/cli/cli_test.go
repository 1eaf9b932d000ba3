package cli

import (
	"context"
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
