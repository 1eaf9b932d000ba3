// Command controller sets the limits that agents enforce, and lets an operator see and override them.
package main

import (
	_ "time/tzdata" // for schedules, in images that have no zone files

	"github.com/flyball/flyball/cmd/controller/internal/commands"
)

func main() { commands.New().Main() }
