package signals

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// maxSelectors is how many of a query's selectors are checked for age. Each costs a query at every refresh.
const maxSelectors = 8

// promQL accepts the experimental syntax too, since only the server knows whether that is turned on.
func promQL() parser.Parser {
	return parser.NewParser(parser.Options{
		EnableExperimentalFunctions: true, ExperimentalDurationExpr: true, EnableExtendedRangeSelectors: true, EnableBinopFillModifiers: true,
	})
}

// CheckSyntax gives the first fault that Prometheus's parser finds in a query, with its line and column.
// A query in another server's dialect fails this check, and can still be a signal.
func CheckSyntax(query string) error {
	_, err := promQL().ParseExpr(query)
	return err
}

// selector is a bare instant selector, such as jobs{queue="orders"}.
type selector struct {
	name, matchers string
	// offset is how far back the query reads it.
	offset time.Duration
}

func (s selector) String() string { return s.name + "{" + s.matchers + "}" }

// with narrows the selector to the series that have these labels.
func (s selector) with(series model.Metric) selector {
	for _, name := range slices.Sorted(maps.Keys(series)) {
		if name != model.MetricNameLabel {
			equal := labels.Matcher{Type: labels.MatchEqual, Name: string(name), Value: string(series[name])}
			s.matchers = strings.TrimPrefix(s.matchers+","+equal.String(), ",")
		}
	}
	return s
}

// parseMatcher checks label matchers, and returns them ready to append to others.
func parseMatcher(text string) (string, error) {
	matchers, err := promQL().ParseMetricSelector("{" + strings.Trim(text, "{}, ") + "}")
	if err != nil {
		return "", fmt.Errorf(`%s is not a label matcher such as cluster="eu" or job=~"shop.*",env="prod"; the values need their quotes (%w)`, text, err)
	}
	var appended string
	for _, m := range matchers {
		appended += "," + m.String()
	}
	return appended, nil
}

// input is a selector as a query uses it.
type input struct {
	selector
	// span is the stretch of samples that the query takes from it.
	span time.Duration
}

// inspect finds the selectors that say how old a query's result is, and the span that it averages over.
func inspect(query string) (selectors []selector, window time.Duration) {
	inputs, err := inputsOf(query)
	if err != nil {
		inputs = dialectInputs(query)
	}
	// Beside a present value, a past one is a baseline, and does not make the result old.
	hasPresent := slices.ContainsFunc(inputs, func(in input) bool { return in.offset == 0 })
	for _, in := range inputs {
		if hasPresent && in.offset > 0 {
			continue
		}
		window = max(window, in.span)
		if len(selectors) < maxSelectors && !slices.Contains(selectors, in.selector) {
			selectors = append(selectors, in.selector)
		}
	}
	return selectors, window
}

// inputsOf lists the selectors of a PromQL query. It leaves out those that @ pins to a time, which have no age.
func inputsOf(query string) (inputs []input, err error) {
	tree, err := promQL().ParseExpr(query)
	if err != nil {
		return nil, err
	}
	parser.Inspect(tree, func(node parser.Node, ancestors []parser.Node) error {
		v, ok := node.(*parser.VectorSelector)
		if !ok || v.Timestamp != nil || v.StartOrEnd != 0 {
			return nil
		}
		var span time.Duration
		offset := v.OriginalOffset
		for _, ancestor := range ancestors {
			switch a := ancestor.(type) {
			case *parser.MatrixSelector:
				span += a.Range
			case *parser.SubqueryExpr:
				if a.Timestamp != nil || a.StartOrEnd != 0 {
					return nil
				}
				span, offset = span+a.Range, offset+a.OriginalOffset
			}
		}
		var matchers []string
		for _, m := range v.LabelMatchers {
			if v.Name == "" || m.Name != model.MetricNameLabel {
				matchers = append(matchers, m.String())
			}
		}
		inputs = append(inputs, input{selector{v.Name, strings.Join(matchers, ","), max(0, offset)}, span})
		return nil
	})
	return inputs, nil
}
