package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/api"
	"github.com/prometheus/common/config"
	"golang.org/x/term"

	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/sim/trace"
)

// traceFlags say where a trace is and how to read it. The command sets path.
type traceFlags struct {
	path, query, url, httpConfig, zone string
	options                            trace.Options
}

// addTraceArg is addTraceFlags for a command whose argument is the trace, and which cannot run without one.
func addTraceArg(cmd *kingpin.CmdClause) *traceFlags {
	f := addTraceFlags(cmd)
	cmd.Arg("file", "The trace. Leave it out, or give -, for standard input.").StringVar(&f.path)
	return f
}

func addTraceFlags(cmd cli.Flagger) *traceFlags {
	f := &traceFlags{}
	o := &f.options
	flag := func(name, value, help string) *kingpin.FlagClause { return cmd.Flag(name, help).PlaceHolder(value) }
	flag("trace.time", "COLUMN", "The column of times.").StringVar(&o.Time)
	flag("trace.value", "COLUMN", "The column of counts, rates or running totals.").StringVar(&o.Value)
	flag("trace.kind", "KIND", "What a row is: requests (one each), count, rate or counter.").StringVar(&o.Kind)
	flag("trace.cost", "COLUMN", "What each request is charged against the rate.").StringVar(&o.Cost)
	flag("trace.work", "COLUMN", "What each request's service time is proportional to.").StringVar(&o.Work)
	flag("trace.prompt", "COLUMN", "Each request's prompt tokens, for a model server.").StringVar(&o.Prompt)
	flag("trace.output", "COLUMN", "Each request's output tokens, likewise.").StringVar(&o.Output)
	flag("trace.latency", "COLUMN", "Each request's latency, to fit the service to; or none.").StringVar(&o.Latency)
	flag("trace.latency-unit", "UNIT", "Its unit: ns, us, ms or s.").SetValue((*span)(&o.LatencyUnit))
	flag("trace.logged", "WHEN", "Whether a request with a latency is dated at its start or its end.").StringVar(&o.Logged)
	flag("trace.key", "COLUMN", "Each request's key, or what tells counters apart.").StringVar(&o.Key)
	flag("trace.where", "COLUMN=VALUE", "Keep only the rows that match.").StringVar(&o.Where)
	flag("trace.time-unit", "UNIT", "The unit of times written as numbers: ns, us, ms, s, m, h or d.").SetValue((*span)(&o.TimeUnit))
	flag("trace.rate-unit", "UNIT", "The time that a rate is per, such as s, m or 5m.").SetValue((*span)(&o.RateUnit))
	flag("trace.step", "DURATION", "The interval that each value covers.").SetValue((*span)(&o.Step))
	flag("trace.zone", "ZONE", "The zone of times that state none, such as Europe/Paris. The default is UTC.").StringVar(&f.zone)
	flag("trace.date-order", "ORDER", "How to read 01/02/2024: dmy or mdy.").StringVar(&o.DateOrder)
	flag("trace.decimal", "MARK", "The decimal mark: . or ,").StringVar(&o.Decimal)
	flag("trace.skip-bad", "", "Leave out bad rows and list them, instead of stopping.").BoolVar(&o.SkipBad)
	flag("trace.from", "TIME", "Start at a time, or a duration into the file (for a query, before now).").StringVar(&o.From)
	flag("trace.to", "TIME", "End there, likewise.").StringVar(&o.To)
	cmd.Flag("trace.scale", "Multiply the rate.").Default("1").Float64Var(&o.Scale)
	cmd.Flag("trace.speed", "Play this many times faster, at the same rates.").Default("1").Float64Var(&o.Speed)
	flag("trace.query", "PROMQL", "Read requests a second from Prometheus, instead of a file.").StringVar(&f.query)
	flag("prometheus.url", "URL", "The server for --trace.query.").StringVar(&f.url)
	flag("prometheus.http-config", "FILE", "TLS, authentication and headers for Prometheus, in its HTTP client format.").StringVar(&f.httpConfig)
	return f
}

// open reads standard input if there is neither a path nor a query.
func (f *traceFlags) open(ctx context.Context) (t *trace.Trace, err error) {
	if f.zone != "" {
		f.options.Zone, err = time.LoadLocation(f.zone)
		if err != nil {
			return nil, cli.Usagef("--trace.zone: %w", err)
		}
	}
	path := cmp.Or(f.path, "-")
	switch err := f.options.Validate(); {
	case err != nil:
		return nil, cli.Usagef("%w", err)
	case f.options.Scale == 0 || f.options.Speed == 0:
		return nil, cli.Usagef("--trace.scale and --trace.speed cannot be 0")
	case (f.query == "") != (f.url == ""):
		return nil, cli.Usagef("--trace.query and --prometheus.url go together")
	case f.query != "" && f.path != "":
		return nil, cli.Usagef("give a trace file or --trace.query, not both")
	case f.query == "" && path == "-" && term.IsTerminal(int(os.Stdin.Fd())):
		return nil, cli.Usagef("name a trace file, or pipe one in")
	case f.query == "":
		return trace.Open(ctx, path, f.options)
	}
	server := api.Config{Address: f.url}
	if f.httpConfig != "" {
		client, _, err := config.LoadHTTPConfigFile(f.httpConfig)
		if err == nil {
			server.RoundTripper, err = config.NewRoundTripperFromConfig(*client, "sim")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.httpConfig, err)
		}
	}
	return trace.Query(ctx, server, f.query, f.options)
}

// span is a positive duration, which may be a bare unit.
type span time.Duration

func (s *span) Set(text string) error {
	number := ""
	if text != "" && text[0] > '9' {
		number = "1"
	}
	d, err := strictyaml.ParseDuration(number + text)
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a positive duration, such as 250ms or 5m", text)
	}
	*s = span(d)
	return nil
}

func (s *span) String() string { return time.Duration(*s).String() }
