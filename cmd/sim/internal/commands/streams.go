package commands

import (
	"context"
	"path/filepath"

	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/internal/cli"
)

type streamsCommand struct {
	paths   []string
	trace   *traceFlags
	servers int
	seed    uint64
	asJSON  bool
}

func addStreams(app *cli.App) {
	c := &streamsCommand{}
	cmd := app.Command("streams", "Compare first_token with fixed thresholds, on model servers of many sizes.")
	cmd.Arg("traces", "Requests with counts of prompt and output tokens. With none, they are made up.").StringsVar(&c.paths)
	cmd.Flag("servers", "How many model servers to draw.").Default("12").IntVar(&c.servers)
	cmd.Flag("seed", "Seed from which they are drawn.").Default("1").Uint64Var(&c.seed)
	cmd.Flag("json", "Write JSON.").BoolVar(&c.asJSON)
	c.trace = addTraceFlags(cmd)
	app.Handle(cmd, c.run)
}

func (c *streamsCommand) run(ctx context.Context, env cli.Env) error {
	if c.servers < 1 || c.servers > maxRandom {
		return cli.Usagef("--servers must be from 1 to %d", maxRandom)
	}
	var chats []suite.Chat
	for _, path := range c.paths {
		chat, err := c.read(ctx, path)
		if err != nil {
			return err
		}
		chats = append(chats, chat)
	}
	if len(chats) == 0 {
		chats = append(chats, suite.MadeUpChat())
	}
	bar := newProgress(env.RawStderr, "comparing", int64(len(chats)*c.servers))
	report, err := suite.CompareStreams(ctx, chats, suite.Servers(c.servers, c.seed), c.seed, bar.set)
	bar.finish()
	if err != nil {
		return err
	}
	if c.asJSON {
		return cli.PrintJSON(env.Stdout, report)
	}
	return report.WriteTable(env.Stdout)
}

func (c *streamsCommand) read(ctx context.Context, path string) (suite.Chat, error) {
	c.trace.path, c.trace.options.Tokens = path, true
	t, err := c.trace.open(ctx)
	if err != nil {
		return suite.Chat{}, err
	}
	defer t.Close()
	return suite.ReadChat(filepath.Base(path), t)
}
