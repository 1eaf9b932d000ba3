package commands

import (
	"context"
	"fmt"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli"
	"github.com/flyball/flyball/store/etcdstore"
)

// applyToEach applies the change to the policy that was named, or to each that --file selects.
func (o *overrideCommand) applyToEach(ctx context.Context, env cli.Env, store *etcdstore.Store) (anyChanged bool, err error) {
	names := []string{o.change.Policy}
	if o.file != "" {
		err = o.etcd.within(ctx, func(ctx context.Context) (err error) {
			names, err = policiesOfFile(ctx, store, o.file)
			return err
		})
	}
	for i := 0; i < len(names) && err == nil; i++ {
		o.change.Policy = names[i]
		err = o.etcd.within(ctx, func(ctx context.Context) error {
			changed, err := o.apply(ctx, env, store)
			anyChanged = anyChanged || changed
			return err
		})
	}
	return anyChanged, err
}

func policiesOfFile(ctx context.Context, store *etcdstore.Store, file string) (names []string, err error) {
	status, err := loop.ReadStatus(ctx, store)
	if err == nil {
		status, err = status.OfFile(file)
	}
	for i := range status.Policies {
		names = append(names, status.Policies[i].Name)
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s was refused, and has no policy in force", file)
	}
	return names, err
}
