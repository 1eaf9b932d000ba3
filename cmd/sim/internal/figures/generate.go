//go:build ignore

// This program writes the report on standard input into a page. The build tag keeps
// `go install ./cmd/...` from installing it beside the product.
package main

import (
	"fmt"
	"os"

	"github.com/flyball/flyball/cmd/sim/internal/figures"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: figures suite|streams PAGE")
		os.Exit(2)
	}
	if err := figures.Write(os.Args[2], os.Args[1], os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "figures:", err)
		os.Exit(1)
	}
}
