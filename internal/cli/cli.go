package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	promslogflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// Env is where a command writes: results to Stdout, everything else to Stderr or Log.
// A command fails if any write to Stdout did, so it need not check each one.
// Both take only text: control characters other than newline and tab are written as escapes.
type Env struct {
	Stdout, Stderr io.Writer
	// RawStderr escapes nothing, for a progress bar.
	RawStderr io.Writer
	Log       *slog.Logger
	// LogLevel starts as --log.level. Setting it changes what Log writes.
	LogLevel *promslog.Level
}

// Action is the body of a command. Its context ends on SIGINT or SIGTERM.
type Action func(ctx context.Context, env Env) error

// App is one program. It has --help, --version, --log.level and --log.format.
type App struct {
	*kingpin.Application
	log     promslog.Config
	actions map[string]Action
}

// New starts the definition of a program.
func New(name, help string) *App {
	a := &App{Application: kingpin.New(name, help), actions: map[string]Action{}}
	a.Version(fmt.Sprintf("flyball %s %s (%s %s/%s)", name, Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH))
	a.HelpFlag.Short('h')
	promslogflag.AddFlags(a.Application, &a.log)
	return a
}

// Handle sets what a command does.
func (a *App) Handle(cmd *kingpin.CmdClause, action Action) {
	a.actions[cmd.FullCommand()] = action
}

// Main runs the program on the process's arguments, and exits.
func (a *App) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(a.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Run parses args, runs the chosen command and returns the exit code: 0, 1 for failure or 2 for usage.
func (a *App) Run(ctx context.Context, args []string, stdout, rawStderr io.Writer) int {
	var help strings.Builder
	out := &checkedWriter{to: escapingWriter{stdout}}
	stderr := escapingWriter{rawStderr}
	shown := false
	a.UsageWriter(&help).ErrorWriter(stderr).Terminate(func(int) {
		shown = true
		a.UsageWriter(io.Discard) // kingpin parses on, expecting to have been ended
	})
	command, err := a.Parse(args)
	switch {
	case shown && len(args) == 0:
		fmt.Fprint(stderr, help.String())
		return exitUsage
	case shown:
		_, err = io.WriteString(out, help.String())
	case err != nil:
		command, err = a.explain(args, err)
	default:
		a.log.Writer = stderr
		err = a.actions[command](ctx, Env{Stdout: out, Stderr: stderr, RawStderr: rawStderr, Log: promslog.New(&a.log), LogLevel: a.log.Level})
	}
	err = cmp.Or(err, out.failure())
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintf(stderr, "%s: %v\n", a.Name, err)
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(stderr, "Try '%s --help'.\n", strings.TrimSpace(a.Name+" "+command))
		return exitUsage
	}
	return exitFailure
}

// explain finds what kingpin leaves out of an error: the command, and the flag that refused its value.
func (a *App) explain(args []string, cause error) (command string, _ error) {
	parsed, _ := a.ParseContext(args) // it fails as Parse did, with all that came before the fault
	if parsed == nil {
		return "", usageError{cause}
	}
	if parsed.SelectedCommand != nil {
		command = parsed.SelectedCommand.FullCommand()
	}
	for _, element := range parsed.Elements {
		flag, ok := element.Clause.(*kingpin.FlagClause)
		if !ok {
			continue
		}
		if err := flag.Model().Value.Set(*element.Value); err != nil && err.Error() == cause.Error() {
			if number, ok := errors.AsType[*strconv.NumError](err); ok {
				err = fmt.Errorf("%q is not a number that it takes", number.Num)
			}
			return command, Usagef("--%s: %w", flag.Model().Name, err)
		}
	}
	return command, usageError{cause}
}

type usageError struct{ error }

// Usagef is an error in how the program was called, which gives exit code 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Version is what `make dist` stamped on the program, or else the module version it was built from.
func Version() string {
	if version.Version != "" {
		return version.Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// List defines a flag that may be repeated and may hold several values between commas.
func List(flag *kingpin.FlagClause, values *[]string) { flag.SetValue((*list)(values)) }

type list []string

func (l *list) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			return fmt.Errorf("empty item in the list %q", text)
		}
		*l = append(*l, item)
	}
	return nil
}

func (l *list) String() string     { return strings.Join(*l, ",") }
func (l *list) IsCumulative() bool { return true }

// Flagger is an App or one of its commands.
type Flagger interface {
	Flag(name, help string) *kingpin.FlagClause
}
