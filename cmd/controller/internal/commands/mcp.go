package commands

import (
	"context"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flyball/flyball/cmd/controller/internal/mcp"
	"github.com/flyball/flyball/internal/cli"
)

func addMCP(app *cli.App) {
	cmd := app.Command("mcp", "Serve an AI assistant over the Model Context Protocol, on standard input and output.")
	config := mcp.Config{Version: cli.Version()}
	cmd.Flag("allow-changes", "Let it pin a policy within its bounds, and end its own pins.").BoolVar(&config.AllowChanges)
	cmd.Flag("max-pin", "The longest that it may pin for.").Default("1h").DurationVar(&config.MaxPin)
	cmd.Flag("controller.url", "A controller, for live readings and forecasts, such as http://"+defaultWebAddress+".").
		PlaceHolder("URL").StringVar(&config.ControllerURL)
	cmd.Flag("controller.http-config", "TLS and authentication for that controller, in Prometheus's HTTP client format.").
		PlaceHolder("FILE").StringVar(&config.HTTPConfigFile)
	etcd := addStoreFlags(cmd)
	app.Handle(cmd, func(ctx context.Context, env cli.Env) (err error) {
		if config.MaxPin < time.Second {
			return cli.Usagef("--max-pin must be at least 1s")
		}
		config.Store, err = etcd.open(env.Log)
		if err != nil {
			return err
		}
		defer config.Store.Close()
		config.Operator, config.Timeout = cli.Operator(), etcd.timeout
		server, err := mcp.New(config)
		if err != nil {
			return err
		}
		if err := server.Run(ctx, &sdk.StdioTransport{}); ctx.Err() == nil {
			return err
		}
		return nil
	})
}
