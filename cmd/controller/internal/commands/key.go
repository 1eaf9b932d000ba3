package commands

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/flyball/flyball/internal/cli"
)

const keyHelp = "As a request would give it. With - it is read from standard input, which keeps it out of the shell's history."

// readKey gives the key that an argument stands for. The parser turns a lone - into an empty argument.
func readKey(arg string) (string, error) {
	const longest = 16 << 10 // as for a check's query
	if arg != "" && arg != "-" {
		return arg, nil
	}
	line, err := bufio.NewReader(io.LimitReader(os.Stdin, longest+1)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("reading the key: %w", err)
	}
	key := strings.TrimRight(line, "\r\n")
	if key == "" || len(line) > longest {
		return "", cli.Usagef("the key must be an argument, or a line of at most %d bytes on standard input", longest)
	}
	return key, nil
}
