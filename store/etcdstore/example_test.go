package etcdstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// Pin a policy for an hour, as `controller pin` does.
func ExampleStore_PutOverride() {
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{"localhost:2379"}})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	pin := wire.Override{Pin: policy.Rate{Count: 100, Period: time.Second}, Expires: time.Now().Add(time.Hour)}
	if err := store.PutOverride(context.Background(), "checkout", pin); err != nil {
		log.Print(err)
	}
}

// New finds mistakes in the configuration without connecting.
func ExampleNew() {
	_, err := etcdstore.New(etcdstore.Config{Endpoints: []string{"http://localhost:2379"}, CAFile: "ca.pem"})
	fmt.Println(err)
	// Output: etcd: endpoint http://localhost:2379 would ignore the TLS files: use https
}
