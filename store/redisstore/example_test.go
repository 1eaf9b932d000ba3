package redisstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/store/redisstore"
)

func ExampleStore_Inspect() {
	ctx := context.Background()
	store, err := redisstore.New(ctx, redisstore.Config{URL: "redis://localhost:6379"})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	records, err := store.Inspect(ctx, "login", ledger.HashKey("ann"))
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range records {
		fmt.Printf("%.0f left; whole again in %v\n", r.Remaining, r.Reset)
	}
}
