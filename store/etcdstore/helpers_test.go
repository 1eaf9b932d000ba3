package etcdstore_test

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

func open(t *testing.T, endpoints ...string) *etcdstore.Store {
	t.Helper()
	return openWith(t, etcdstore.Config{Endpoints: endpoints})
}

func openWith(t *testing.T, config etcdstore.Config) *etcdstore.Store {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	store, err := etcdstore.New(config)
	testkit.Must(t, err)
	t.Cleanup(store.Close)
	return store
}

// campaign delivers the term when it is won.
func campaign(t *testing.T, store *etcdstore.Store, id string) <-chan *etcdstore.Term {
	won, done := make(chan *etcdstore.Term, 1), make(chan struct{})
	go func() {
		defer close(done)
		if term, err := store.Campaign(t.Context(), id); err == nil {
			won <- term
		}
	}()
	t.Cleanup(func() { <-done })
	return won
}

func lead(t *testing.T, store *etcdstore.Store) *etcdstore.Term {
	t.Helper()
	return receive(t, campaign(t, store, "leader"))
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(time.Minute):
		t.Fatal("gave up waiting")
	}
	return value
}

func setting(name string, rate float64) wire.Setting {
	p := policy.Policy{Name: name, Rate: policy.Rate{Count: rate, Period: time.Second}}
	return wire.Start(p)
}

func manySettings(n int) []wire.Setting {
	settings := make([]wire.Setting, n)
	for i := range settings {
		settings[i] = setting(fmt.Sprint("p", i), 10)
	}
	return settings
}

func publish(t *testing.T, term *etcdstore.Term, wantChanged int, settings ...wire.Setting) {
	t.Helper()
	if changed, err := term.Publish(t.Context(), settings); err != nil || changed != wantChanged {
		t.Fatalf("Publish = %d, %v; want %d changes", changed, err, wantChanged)
	}
}

func report(offered float64) wire.Report {
	return wire.Report{Loads: map[string]wire.Load{"api": {Offered: offered}}}
}

func pin(rate float64, lasts time.Duration) wire.Override {
	return wire.Override{Pin: policy.Rate{Count: rate, Period: time.Second}, Expires: time.Now().Add(lasts)}
}

func get(t *testing.T, client *clientv3.Client, prefix string) *clientv3.GetResponse {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	response, err := client.Get(ctx, etcdstore.DefaultPrefix+prefix, clientv3.WithPrefix())
	testkit.Must(t, err)
	return response
}

func revokeAllLeases(t *testing.T, client *clientv3.Client) {
	t.Helper()
	leases, err := client.Leases(t.Context())
	testkit.Must(t, err)
	for _, lease := range leases.Leases {
		_, _ = client.Revoke(t.Context(), lease.ID) // it may have lapsed since
	}
}
