// Command sim runs flyball's own code against a simulated service, on made-up or recorded traffic.
package main

import "github.com/flyball/flyball/cmd/sim/internal/commands"

func main() { commands.New().Main() }
