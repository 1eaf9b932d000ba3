package sidecar

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/flyball/flyball/cmd/agent/internal/proxy"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/internal/policyset"
)

// knownPolicies are the names that can have a policy. It is nil with etcd, where any name may get one later.
func (f *flags) knownPolicies() (*routes.Known, error) {
	if len(f.etcd.Endpoints) > 0 {
		return nil, nil
	}
	if len(f.configFiles) == 0 {
		return nil, cli.Usagef("policies are named, so give --config.file or --etcd.endpoints")
	}
	policies, err := policyset.Load(f.configFiles...)
	if len(policies) > 0 {
		err = nil // a mistake in one file holds up no other, and the agent has logged it
	}
	return routes.NewKnown(strings.Join(f.configFiles, ", "), policies), err
}

// checkPolicyNames refuses a name in --proxy.policy that cannot have a policy.
func (f *flags) checkPolicyNames(names []string) error {
	known, err := f.knownPolicies()
	if err != nil {
		return err
	}
	for _, name := range names {
		err = errors.Join(err, known.Check(name))
	}
	if err != nil {
		return fmt.Errorf("--proxy.policy: %w", errors.Join(err, known.Unlisted()))
	}
	return nil
}

// mostListed is how many missing policies are logged one by one.
const mostListed = 10

// reviewPolicies keeps saying which of the proxy's policies do not exist, and says once which it
// cannot enforce as written, since nothing else would fail.
func reviewPolicies(ctx context.Context, server *proxy.Proxy, log *slog.Logger) {
	way := &wayin.Way{Log: log, Name: "proxy", SeesEnds: true, SeesAnswers: true}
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
