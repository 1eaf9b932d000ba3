package figures

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/internal/text"
)

// suiteTables needs a report of every law in the built-in scenarios.
func suiteTables(r *suite.Report) string {
	atDefaults := map[string]string{}
	for _, law := range r.Laws {
		atDefaults[law.Name+"-tuned"] = score(law.Score)
	}
	// A rival with a tuned form shares that form's row.
	laws := slices.DeleteFunc(slices.Clone(r.Laws), func(law suite.Standing) bool {
		return slices.ContainsFunc(r.Laws, func(other suite.Standing) bool { return other.Name == law.Name+"-tuned" })
	})
	slices.SortStableFunc(laws, func(a, b suite.Standing) int { return cmp.Compare(a.LostGoodput, b.LostGoodput) })
	gateways := slices.DeleteFunc(slices.Clone(r.Scenarios), func(o suite.Outcome) bool { return !o.Gateway })

	var w strings.Builder
	fmt.Fprintf(&w, "Lost goodput and seconds over, as means of %d scenarios and %d seeds:\n\n", len(r.Scenarios)-len(gateways), r.Seeds)
	w.WriteString("| Law | All scenarios | Latency only | At its defaults |\n|---|--:|--:|--:|\n")
	for _, law := range slices.Concat(laws, r.Ablations) {
		fmt.Fprintf(&w, "| %s | %s | %s | %s |\n", law.Name, score(law.Score), score(*law.LatencyOnly), atDefaults[law.Name])
	}
	fmt.Fprintf(&w, "\nflyball is furthest behind a rival in `%s`, by %.1f points. Behind a gateway, only rate limiters compete:\n\n", r.WorstGap.Scenario, 100*r.WorstGap.LostGoodput)
	w.WriteString("| Scenario | flyball | Best rival | Its score |\n|---|--:|---|--:|\n")
	for _, o := range gateways {
		fmt.Fprintf(&w, "| %s, %.0f s | %s | %s | %s |\n", o.Name, o.Seconds, score(o.Laws["flyball"]), o.Gap.Rival, score(o.Laws[o.Gap.Rival]))
	}
	return w.String()
}

func score(s suite.Score) string {
	return fmt.Sprintf("%s, %.0f", text.FixedPercent(s.LostGoodput, 2), s.ViolationSeconds)
}

func streamsTable(r *suite.StreamsReport) string {
	var w strings.Builder
	w.WriteString("| Lost goodput, and servers over target |")
	for _, chat := range r.Chats {
		fmt.Fprintf(&w, " %s |", chat.Name)
	}
	fmt.Fprintf(&w, "\n|---|%s\n", strings.Repeat("--:|", len(r.Chats)))
	for i, law := range r.Chats[0].Laws {
		name := law.Name
		if strings.HasPrefix(name, "tuned") {
			name, _, _ = strings.Cut(name, ":") // the thresholds differ between traces
		}
		fmt.Fprintf(&w, "| %s |", name)
		for _, chat := range r.Chats {
			fmt.Fprintf(&w, " %s, %d |", text.FixedPercent(chat.Laws[i].Lost(), 1), chat.Laws[i].Missed())
		}
		w.WriteString("\n")
	}

	var worstP99, worstRefused, meanRefused float64
	for _, chat := range r.Chats {
		worstP99 = max(worstP99, slices.Max(chat.Laws[0].P99))
		for _, refused := range chat.HealthyRefused {
			worstRefused = max(worstRefused, refused)
			meanRefused += refused / float64(len(r.Chats)*len(r.Servers))
		}
	}
	fmt.Fprintf(&w, "\nflyball's worst p99 is %.2f times its target. At half of capacity it refuses %s on average, and %s at worst.\n",
		worstP99, text.FixedPercent(meanRefused, 2), text.FixedPercent(worstRefused, 2))
	return w.String()
}
