// Command parse is package bare as a process: it reads the .yaml or .csv file that it is given.
package main

import (
	"bufio"
	"log"
	"os"
	"path/filepath"

	"github.com/flyball/flyball/bench/bare"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: parse FILE")
	}
	parse := bare.YAML
	if filepath.Ext(os.Args[1]) == ".csv" {
		parse = bare.CSV
	}
	file, err := os.Open(os.Args[1])
	if err == nil {
		err = parse(bufio.NewReader(file))
	}
	if err != nil {
		log.Fatal(err)
	}
}
