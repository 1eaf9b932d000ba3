package signals

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// maxSelectors is how many of a query's selectors are checked for age.
const maxSelectors = 8

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"

// selector is a bare instant selector, such as jobs{queue="orders"}.
type selector struct {
	name, matchers string
	// offset is how far back the query reads it.
	offset time.Duration
}

func (s selector) String() string { return s.name + "{" + s.matchers + "}" }

// with narrows the selector to the series that have these labels.
func (s selector) with(labels model.Metric) selector {
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		name := string(label)
		if label == model.MetricNameLabel {
			continue
		}
		if !model.LegacyValidation.IsValidLabelName(name) {
			name = strconv.Quote(name)
		}
		s.matchers = strings.TrimPrefix(fmt.Sprintf("%s,%s=%q", s.matchers, name, labels[label]), ",")
	}
	return s
}

// parseMatcher checks label matchers, and returns them ready to append to others.
func parseMatcher(text string) (string, error) {
	inner := strings.Trim(text, "{}, ")
	if inner == "" {
		return "", nil
	}
	if !regexp.MustCompile(`^(?:,\s*[a-zA-Z_]\w*\s*(?:=~|!~|!=|=)\s*(?:` + quoted + `)\s*)+$`).MatchString("," + inner) {
		return "", fmt.Errorf(`%s is not a label matcher such as cluster="eu" or job=~"shop.*",env="prod"; the values need their quotes`, text)
	}
	return "," + inner, nil
}

// inspect finds the selectors that a query reads, and the span that it averages over. It is a scan,
// not a parser: Prometheus judges whether the query is valid.
func inspect(query string) (selectors []selector, window time.Duration) {
	s := scanner{tokens: tokenize(query)}
	var present, past []selector
	var ranges, pastRanges, subqueries time.Duration
	for len(s.tokens) > 0 {
		if s.peek() == "[" {
			subqueries = max(subqueries, leadingDuration(s.group("[", "]")))
			continue
		}
		found, ok := s.selector()
		if !ok {
			continue
		}
		span := leadingDuration(s.group("[", "]"))
		if strings.EqualFold(s.peek(), "offset") {
			s.next()
			found.offset = leadingDuration(s.next())
		}
		switch {
		case s.peek() == "@": // pinned to a time, so it has no age
		case found.offset > 0:
			past, pastRanges = append(past, found), max(pastRanges, span)
		default:
			ranges = max(ranges, span)
			if !slices.Contains(present, found) {
				present = append(present, found)
			}
		}
	}
	// Beside a present value, a past one is a baseline, and does not make the result old.
	if len(present) == 0 {
		present, ranges = past, pastRanges
	}
	return present[:min(len(present), maxSelectors)], max(ranges, subqueries, ranges+subqueries)
}

func tokenize(query string) []string {
	tokens := regexp.MustCompile(quoted+`|#.*|[a-zA-Z_][\w:]*|[\d.][\w.]*|\S`).FindAllString(query, -1)
	return slices.DeleteFunc(tokens, func(t string) bool { return t[0] == '#' })
}

type scanner struct{ tokens []string }

func (s *scanner) peek() string {
	if len(s.tokens) == 0 {
		return ""
	}
	return s.tokens[0]
}

func (s *scanner) next() string {
	token := s.peek()
	s.tokens = s.tokens[min(1, len(s.tokens)):]
	return token
}

// group consumes a bracketed group if one is next, and returns what is inside it.
func (s *scanner) group(opening, closing string) string {
	if s.peek() != opening {
		return ""
	}
	s.next()
	var inside strings.Builder
	for t := s.next(); t != closing && t != ""; t = s.next() {
		inside.WriteString(t)
	}
	return inside.String()
}

// leadingDuration reads 5m, the 5m of a subquery's 5m:10s, or a number of seconds. Anything else is zero.
func leadingDuration(text string) time.Duration {
	text, _, _ = strings.Cut(text, ":")
	d, err := model.ParseDuration(text)
	if err != nil {
		d, _ = model.ParseDuration(text + "s")
	}
	return time.Duration(d)
}

// selector consumes at least one token, and reports whether they made a selector.
func (s *scanner) selector() (found selector, ok bool) {
	if s.peek() != "{" {
		word := s.next()
		if word == ":" && model.LegacyValidation.IsValidMetricName(s.peek()) {
			word += s.next() // a recording rule's name may start with a colon
		}
		switch strings.ToLower(word) {
		case "by", "without", "on", "ignoring", "group_left", "group_right":
			s.group("(", ")")
			return found, false
		case "and", "or", "unless", "atan2", "bool", "offset", "inf", "nan":
			return found, false
		}
		following := strings.ToLower(s.peek())
		if !model.LegacyValidation.IsValidMetricName(word) || following == "(" || following == "by" || following == "without" {
			return found, false
		}
		found.name = word
	}
	found.matchers = strings.TrimSuffix(s.group("{", "}"), ",")
	return found, found != selector{}
}
