package trace

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// What a column's name says about it.

// unitOf reads the unit of time that ends a name, or gives zero.
func unitOf(name string) time.Duration {
	if words := wordsOf(name); len(words) > 0 {
		for unit, spellings := range map[time.Duration]string{
			time.Nanosecond: "ns nanos", time.Microsecond: "us micros", time.Millisecond: "ms millis milliseconds",
			time.Second: "s sec secs second seconds", time.Minute: "min minute minutes", time.Hour: "h hour hours",
		} {
			if among(words[len(words)-1], spellings) {
				return unit
			}
		}
	}
	return 0
}

// counted are the words with which the name of a rate of requests starts.
const counted = "requests request reqs req hits calls queries invocations rate"

// These are the usual names of the columns that count a request's tokens.
const (
	promptNames = "prompttokens inputtokens contexttokens requesttokens inputlength"
	outputNames = "completiontokens outputtokens generatedtokens responsetokens outputlength"
)

// among looks for a word in a list that is separated by spaces.
func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// perUnit reads the end of orders/s, req_sec or hits per minute. It gives zero for a duration, such as
// request_time_s, and for a count, such as hits per 5 minutes.
func perUnit(name string) time.Duration {
	words := wordsOf(strings.ReplaceAll(name, "/", " per "))
	if n := len(words); n > 1 && among(words[n-2], counted+" per") && among(words[n-1], "s sec second min minute h hour") {
		return unitOf(name)
	}
	return 0
}

// kindOf tells what a column holds from its name and, for a rate, what time it is per.
func kindOf(name string) (string, time.Duration) {
	words, folded := wordsOf(name), fold(name)
	switch per := perUnit(name); {
	case len(words) == 0:
	case among(folded, "rps qps tps rate requestrate throughput"):
		return kindRate, time.Second
	case among(folded, "rpm qpm"):
		return kindRate, time.Minute
	case per != 0 && among(words[0], counted):
		return kindRate, per
	case among(folded, "counter cumulative"), strings.HasSuffix(folded, "requeststotal"):
		return kindCounter, 0
	case among(folded, "count value sum total requests reqs hits calls queries invocations requestcount numrequests totalrequests doccount countofrecords"):
		return kindCount, 0
	}
	return "", 0
}

// rateWithin gives the time that a rate is per if any word of a name speaks of one, as in a query or a chart's legend.
// That is too little to choose a column by, since error_rate has it too.
func rateWithin(name string) time.Duration {
	for _, word := range wordsOf(name) {
		switch word {
		case "rate", "irate", "rps", "qps", "tps":
			return time.Second
		case "rpm", "qpm":
			return time.Minute
		}
	}
	return 0
}

// find prefers an exact name to one that differs in case or punctuation. It gives -1 for none.
func find(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 && name != "" {
		return i
	}
	name = fold(name)
	return slices.IndexFunc(names, func(n string) bool { return name != "" && fold(n) == name })
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// fold drops letter case and punctuation.
func fold(name string) string { return strings.Join(wordsOf(name), "") }

// list and quote keep what a file holds short in an error.
func list(names []string) string {
	const most = 30
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = quote(names[i])
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}

func quote(text string) string { return fmt.Sprintf("%.60q", text) }
