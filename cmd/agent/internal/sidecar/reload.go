package sidecar

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/agent/internal/proxy"
	"github.com/flyball/flyball/watch"
)

// followedFiles are the routes files and Envoy's rules.
type followedFiles []*watch.FileWatcher

func (files *followedFiles) close() {
	for _, file := range *files {
		file.Close()
	}
}

// followRoutes calls use with the routes in a file before it returns, and with each good version after that.
func (f *flags) followRoutes(path string, a *agent.Agent, log *slog.Logger, use func([]proxy.Route)) error {
	read := func() ([]proxy.Route, error) { return proxy.LoadRoutes(path) }
	file, err := watch.Path(path, log, read, func(routes []proxy.Route) error {
		if err := f.checkPolicyNames(nil, path, routes); err != nil {
			return err
		}
		if namesUnknownPolicy(routes, a) {
			_ = a.Reload() // both files may have changed together, and the policies must come first
		}
		use(routes)
		log.Info("Loaded the routes file", "file", path, "routes", len(routes))
		return nil
	})
	if err == nil {
		f.followed = append(f.followed, file)
	}
	return err
}

func namesUnknownPolicy(routes []proxy.Route, a *agent.Agent) bool {
	known := a.Status().Policies
	return slices.ContainsFunc(routes, func(r proxy.Route) bool {
		return slices.ContainsFunc(r.Policies, func(name string) bool {
			_, found := slices.BinarySearch(known, name)
			return !found
		})
	})
}

// reloadOn reads every file again at each hangup. Each logs its own refusal.
func (f *flags) reloadOn(hangups <-chan os.Signal, a *agent.Agent, log *slog.Logger) listener {
	return func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-hangups:
				log.Info("Reloading")
				_ = a.Reload()
				for _, file := range f.followed {
					_ = file.Reload()
				}
			}
		}
	}
}
