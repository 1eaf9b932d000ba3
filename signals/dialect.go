package signals

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"
)

// dialectInputs lists the selectors of a query that is not PromQL as a whole. Dialects such as MetricsQL
// add functions and operators but write selectors as PromQL does, so each is cut out and parsed alone.
// A word of the dialect may be taken for a metric. That does no harm, since it matches no series.
func dialectInputs(query string) (inputs []input) {
	var subquery time.Duration
	for rest := lex(query); len(rest) > 0; {
		switch first := rest.take(1); first[0].Typ {
		case parser.BY, parser.WITHOUT, parser.ON, parser.IGNORING, parser.GROUP_LEFT, parser.GROUP_RIGHT:
			rest.takeGroup(parser.LEFT_PAREN, parser.RIGHT_PAREN) // these are labels, not metrics
		case parser.LEFT_BRACKET:
			span, _ := model.ParseDuration(rest.take(1).text())
			subquery = max(subquery, time.Duration(span))
		case parser.LEFT_BRACE:
			inputs = append(inputs, rest.takeModifiers("{"+rest.takeThrough(parser.RIGHT_BRACE))...)
		case parser.IDENTIFIER, parser.METRIC_IDENTIFIER:
			if !rest.startsWith(parser.LEFT_PAREN) { // which would make it a function
				inputs = append(inputs, rest.takeModifiers(first.text()+rest.takeGroup(parser.LEFT_BRACE, parser.RIGHT_BRACE))...)
			}
		}
	}
	for i := range inputs {
		inputs[i].span += subquery
	}
	return inputs
}

// tokens are what is left of a query. Methods named take consume some from the front.
type tokens []parser.Item

// lex skips comments, and whatever Prometheus's lexer refuses.
func lex(query string) (all tokens) {
	for lexer := parser.Lex(query); ; {
		var item parser.Item
		lexer.NextItem(&item)
		switch item.Typ {
		case parser.EOF:
			return all
		case parser.ERROR:
			query = query[min(max(1, int(item.Pos)), len(query)):]
			lexer = parser.Lex(query)
			all = append(all, parser.Item{Typ: parser.RIGHT_BRACKET}) // the new lexer would not close an open range
		case parser.COMMENT:
		default:
			all = append(all, item)
		}
	}
}

func (t tokens) text() string {
	var words []string
	for _, item := range t {
		words = append(words, item.Val)
	}
	return strings.Join(words, " ")
}

func (t tokens) startsWith(kind parser.ItemType) bool { return len(t) > 0 && t[0].Typ == kind }

func (t *tokens) take(n int) tokens {
	taken := (*t)[:min(n, len(*t))]
	*t = (*t)[len(taken):]
	return taken
}

func (t *tokens) takeThrough(closing parser.ItemType) string {
	return t.take(1 + slices.IndexFunc(*t, func(item parser.Item) bool { return item.Typ == closing })).text()
}

func (t *tokens) takeGroup(opening, closing parser.ItemType) string {
	if !t.startsWith(opening) {
		return ""
	}
	return t.takeThrough(closing)
}

// takeModifiers parses a selector with the range, offset and @ that follow it or, if those are not PromQL, without.
func (t *tokens) takeModifiers(selector string) []input {
	modifiers := t.takeGroup(parser.LEFT_BRACKET, parser.RIGHT_BRACKET)
	if t.startsWith(parser.OFFSET) {
		modifiers += " " + t.take(2).text()
	}
	if t.startsWith(parser.AT) {
		return nil
	}
	inputs, err := inputsOf(selector + modifiers)
	if err != nil {
		inputs, _ = inputsOf(selector)
	}
	return inputs
}
