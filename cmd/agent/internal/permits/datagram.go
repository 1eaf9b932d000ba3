package permits

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/ends"
)

const (
	// readBuffer is asked of the kernel, to hold the ends that arrive while the agent has no core.
	readBuffer = 4 << 20
	// longestLine is the most that UDP carries.
	longestLine = 64 << 10
	// mostPermits of one request are ended. nginx follows ten internal redirects at most, and each may bring one.
	mostPermits = 16
)

// ServeDatagrams takes gateways' log lines from port until ctx ends, and then closes it. It never answers.
func (k *Keeper) ServeDatagrams(ctx context.Context, port *net.UDPConn) error {
	defer context.AfterFunc(ctx, func() { port.Close() })()
	_ = port.SetReadBuffer(readBuffer) // the kernel gives what it allows
	buffer := make([]byte, longestLine)
	for {
		n, err := port.Read(buffer)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		permits, end := parseLine(string(buffer[:n]))
		for _, permit := range permits {
			if name, ok := ParseName(permit); ok {
				k.endNamed(name, end)
			} else {
				k.End(permit, end)
			}
		}
	}
}

// parseLine reads a log line that ends like one of these, perhaps inside a JSON string:
//
//	permit=TOKEN,TOKEN seconds=0.012
//	permit=TOKEN ms=0+1+11
//	permit=NAME ms=12.5 asking=0.3
//
// The time is the service's, and its terms are added. If one is negative or no number, as when no answer
// came, the request is untimed. Of a list of times, one for each server that nginx tried, the last counts.
// Caddy's time is that of the latest answer, so while it equals that of asking the agent, the service gave none.
func parseLine(line string) (permits []string, end End) {
	const mark = "permit="
	at := strings.LastIndex(line, mark) // what comes before may be a client's text
	if at < 0 {
		return nil, end
	}
	line, _, _ = strings.Cut(line[at+len(mark):], `"`)
	list, timing, _ := strings.Cut(strings.TrimSpace(line), " ")
	for permit := range strings.SplitSeq(list, ",") {
		if (len(permit) == 2*len(token{}) || len(permit) == nameLength) && len(permits) < mostPermits {
			permits = append(permits, permit)
		}
	}
	latency, ok := parseTiming(timing)
	return permits, End{Latency: &latency, Untimed: !ok}
}

func parseTiming(timing string) (total time.Duration, ok bool) {
	name, terms, _ := strings.Cut(timing, "=")
	terms, asking, _ := strings.Cut(terms, " asking=")
	if terms == asking {
		return 0, false
	}
	unit := time.Second
	if name == "ms" {
		unit = time.Millisecond
	} else if name != "seconds" {
		return 0, false
	}
	for term := range strings.SplitSeq(terms[strings.LastIndexByte(terms, ' ')+1:], "+") {
		value, err := strconv.ParseFloat(term, 64)
		if err != nil || !(value >= 0 && value*float64(unit) <= float64(ends.LongestLife)) {
			return 0, false
		}
		total += time.Duration(value * float64(unit))
	}
	return total, true
}
