// Command controller sets the limits that agents enforce, and lets an operator see and override them.
package main

import (
	"github.com/flyball/flyball/cmd/controller/internal/commands"
)

func main() { commands.New().Main() }
