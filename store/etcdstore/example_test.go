package etcdstore_test

import (
	"fmt"

	"github.com/flyball/flyball/store/etcdstore"
)

// New finds mistakes in the configuration without connecting.
func ExampleNew() {
	_, err := etcdstore.New(etcdstore.Config{Endpoints: []string{"http://localhost:2379"}, CAFile: "ca.pem"})
	fmt.Println(err)
	// Output: etcd: endpoint http://localhost:2379 would ignore the TLS files: use https
}
