package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/flyball/flyball/cmd/agent/internal/proxy"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/policy"
)

// checkPolicyNames refuses a name that cannot have a policy. With etcd, any name may get one later.
func (f *flags) checkPolicyNames(proxyPolicies []string, routesFile string, list []routes.Route) error {
	if len(f.etcd.Endpoints) > 0 {
		return nil
	}
	if f.configFile == "" {
		return cli.Usagef("policies are named, so give --config.file or --etcd.endpoints")
	}
	policies, err := policy.LoadFile(f.configFile)
	if err != nil {
		return err
	}
	names, known := make([]string, len(policies)), make(map[string]bool, len(policies))
	for i, p := range policies {
		names[i], known[p.Name] = p.Name, true
	}
	unknown := 0
	check := func(where string, named []string) {
		for _, name := range named {
			if known[name] {
				continue
			}
			unknown++
			if unknown <= mostListed {
				err = errors.Join(err, fmt.Errorf("%s: %s has no policy %s; %s", where, f.configFile, strictyaml.Quote(name), strictyaml.Suggest(name, names...)))
			}
		}
	}
	check("--proxy.policy", proxyPolicies)
	for i, route := range list {
		check(routesFile+": "+strictyaml.Index("routes", i), route.Policies)
	}
	if unknown > mostListed {
		err = errors.Join(err, fmt.Errorf("and %d more names have no policy", unknown-mostListed))
	}
	return err
}

// mostListed is how many unknown names are reported one by one. It bounds the message, and the work:
// each suggestion searches every policy.
const mostListed = 10

// reviewPolicies keeps saying which of the proxy's policies do not exist, and says once which it
// cannot enforce as written, since nothing else would fail.
func reviewPolicies(ctx context.Context, server *proxy.Proxy, log *slog.Logger) {
	way := &wayin.Way{Log: log, Name: "proxy", SeesEnds: true}
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		missing := 0
		for _, l := range server.Limiters() {
			if l.Policy() != nil {
				way.Review(l)
				continue
			}
			missing++
			if missing <= mostListed {
				log.Error("The proxy names a policy that does not exist, so it limits nothing; check the spelling and the controller", "policy", l.Name())
			}
		}
		if missing > mostListed {
			log.Error("The proxy names more policies that do not exist", "more", missing-mostListed)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
