package watch_test

import (
	"fmt"
	"log"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/watch"
)

func ExampleFile() {
	watcher, err := watch.File("testdata/flyball.yaml", nil, func(snapshot *wire.Snapshot) {
		fmt.Println("checkout admits", snapshot.Settings["checkout"].Rate, "a second")
	})
	if err != nil {
		log.Fatal(err)
	}
	defer watcher.Close()
	// Output: checkout admits 500 a second
}
