package commands

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/flyball/flyball/internal/cli"
)

// New defines the program.
func New() *cli.App {
	app := cli.New("sim", "Try a flyball policy on a simulated service, with made-up traffic or your own.")
	addRun(app)
	addInspect(app)
	addSuite(app)
	addStreams(app)
	addForecast(app)
	addAutoscale(app)
	return app
}

// progress is a bar that shows only on a terminal, and only once the work has taken a while.
// Its methods may be called concurrently.
type progress struct {
	bar   *progressbar.ProgressBar
	after time.Time
}

func newProgress(w io.Writer, what string, total int64) *progress {
	file, ok := w.(*os.File)
	return &progress{after: time.Now().Add(time.Second), bar: progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetVisibility(ok && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

func (p *progress) set(done int64) {
	if time.Now().After(p.after) {
		_ = p.bar.Set64(min(done, p.bar.GetMax64()-1)) // a bar that cannot be drawn is no reason to stop
	}
}

func (p *progress) finish() {
	if time.Now().After(p.after) {
		_ = p.bar.Finish()
	}
}
