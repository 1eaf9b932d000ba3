package sidecar

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/watch"
)

func (p *process) stopFollowing() {
	for _, file := range p.followed {
		file.Close()
	}
}

// followRoutes calls use with the routes in a file before it returns, and with each good version after that.
func (p *process) followRoutes(path string, use func([]routes.Route)) error {
	read := func() ([]routes.Route, error) {
		known, err := p.knownPolicies()
		if err != nil {
			_, mistakes := routes.Load(path, nil)
			return nil, cmp.Or(mistakes, err) // the file's own mistakes come first
		}
		return routes.Load(path, known)
	}
	file, err := watch.Path(path, p.log, read, func(list []routes.Route) error {
		if namesUnknownPolicy(list, p.agent) {
			_ = p.agent.Reload() // both files may have changed together, and the policies must come first
		}
		use(list)
		p.log.Info("Loaded the routes file", "file", path, "routes", len(list))
		return nil
	})
	if err == nil {
		p.followed = append(p.followed, file)
	}
	return err
}

func namesUnknownPolicy(list []routes.Route, a *agent.Agent) bool {
	known := a.Status().Policies
	return slices.ContainsFunc(list, func(r routes.Route) bool {
		return slices.ContainsFunc(r.Policies, func(name string) bool {
			_, found := slices.BinarySearch(known, name)
			return !found
		})
	})
}

// reloadOn reads every file again at each hangup. A file with a mistake logs that itself.
func (p *process) reloadOn(hangups <-chan os.Signal) listener {
	return func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-hangups:
				p.log.Info("Reloading")
				_ = p.agent.Reload()
				for _, file := range p.followed {
					_ = file.Reload()
				}
			}
		}
	}
}
