package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/flyball/flyball/bench/internal/scope"
)

// method says how the figures were taken.
func method(rounds int) string {
	return fmt.Sprintf("%s, %s/%s, %d cores. Each figure is the median of %d rounds (%d for throughput over sockets, and fewer for rows that take seconds).\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), rounds, noisy(rounds))
}

// report measures the rows and prints each as it ends. It returns how many could not be measured;
// a missed target is a result, and does not count.
func report(out, log io.Writer, rows []row, rounds int) (failed int) {
	fmt.Fprintln(out, "| Measure | flyball | Beside | Ratio | Target | Met |\n|---|--:|---|--:|---|---|")
	for _, r := range rows {
		var results []result
		if err := scope.Within(log, func(t *scope.T) { results = r.run(t, rounds) }); err != nil {
			fmt.Fprintf(log, "%s: %v\n", r.name, err)
			fmt.Fprintf(out, "| %s | not measured | | | | |\n", r.name)
			failed++
			continue
		}
		fmt.Fprintf(out, "| %s |\n", strings.Join(r.cells(results[0], results[1:]), " | "))
	}
	return failed
}

func (r *row) cells(ours result, peers []result) []string {
	figure, sign, limit := median(ours.figures), 1.0, "≤"
	if r.higherIsBetter {
		sign, limit = -1, "≥"
	}
	slices.SortStableFunc(peers, func(a, b result) int { return cmp.Compare(sign*median(a.figures), sign*median(b.figures)) })

	var beside, targets []string
	for _, peer := range peers {
		beside = append(beside, fmt.Sprintf("%s %s %s", peer.name, number(median(peer.figures)), r.unit))
	}
	ratioCell, met := "", true
	if r.bound > 0 {
		targets = append(targets, fmt.Sprintf("%s %g %s", limit, r.bound, r.unit))
		met = sign*figure <= sign*r.bound
	}
	if len(peers) > 0 {
		ratio := figure / median(peers[0].figures)
		ratioCell = number(ratio) + "x"
		if r.ratio > 0 {
			targets = append(targets, fmt.Sprintf("%s %gx", limit, r.ratio))
			met = met && sign*ratio <= sign*r.ratio
		}
	}
	verdict := ""
	if len(targets) > 0 {
		verdict = map[bool]string{true: "yes", false: "no"}[met]
	}
	spread := number(figure) + " " + r.unit
	if len(ours.figures) > 1 {
		spread += fmt.Sprintf(" (%s to %s)", number(slices.Min(ours.figures)), number(slices.Max(ours.figures)))
	}
	return []string{r.name, spread, strings.Join(beside, "; "), ratioCell, strings.Join(targets, ", "), verdict}
}

// count is a number of things, for a row's name.
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return message.NewPrinter(language.English).Sprintf("%d %s", n, many)
}

// number keeps three significant digits, and never uses an exponent for a large figure.
func number(x float64) string {
	if math.Abs(x) >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
