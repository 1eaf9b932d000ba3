package trace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/tidwall/gjson"

	"github.com/flyball/flyball/internal/promapi"
)

const (
	maxResponse  = 64 << 20 // a saved one is decoded whole
	queryPoints  = 10_000   // Prometheus refuses more than 11,000
	maxQueries   = 1000     // for one trace
	queryTimeout = 2 * time.Minute
	defaultStep  = 15 * time.Second
	defaultRange = "1h"
)

// errIncrease is for values that cover the query's range, which need not be the step between them.
var errIncrease = errors.New("increase() is not a rate a second: use rate() or, for increase(...[5m]), give --trace.kind=rate --trace.rate-unit=5m")

// Query reads the result of a PromQL range query, which should be a rate a second unless
// Options.Kind says otherwise. Its series are added together. Options.From and To are times, or
// durations before now, and default to the last hour; Options.Step defaults to 15 seconds.
func Query(ctx context.Context, server api.Config, query string, o Options) (*Trace, error) {
	client, err := promapi.New(server)
	if err != nil {
		return nil, errors.New("the Prometheus URL is not valid") // the cause would repeat any password
	}
	span, err := queryRange(o, time.Now())
	if err != nil {
		return nil, err
	}
	if o.Kind == "" && strings.Contains(query, "increase(") {
		return nil, errIncrease
	}
	o.From, o.To, o.Step = "", "", span.Step
	return build(query, o, func(p *parser) error {
		p.summary.Format = "Prometheus range query"
		for start := span.Start; start.Before(span.End); start = start.Add(queryPoints * span.Step) {
			part := v1.Range{Start: start, End: span.End.Add(-time.Millisecond), Step: span.Step}
			if end := start.Add((queryPoints - 1) * span.Step); end.Before(part.End) {
				part.End = end
			}
			if err := p.queryPart(ctx, client, query, part); err != nil {
				return err
			}
		}
		if p.summary.Rows == 0 {
			return fmt.Errorf("no data from %s to %s", span.Start.Format(time.RFC3339), span.End.Format(time.RFC3339))
		}
		return nil
	})
}

func (p *parser) queryPart(ctx context.Context, server v1.API, query string, part v1.Range) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	value, warnings, _, err := server.QueryRange(ctx, query, part)
	matrix, ok := value.(model.Matrix)
	if err != nil || !ok {
		return cmp.Or(err, errors.New("the answer is not a range of values"))
	}
	return p.matrix(matrix, warnings)
}

func queryRange(o Options, now time.Time) (v1.Range, error) {
	o.From, o.To = cmp.Or(o.From, defaultRange), cmp.Or(o.To, "0s")
	from, to, err := o.bounds("before now", func(ago time.Duration) int64 { return now.Truncate(time.Second).Add(-ago).UnixNano() })
	span := v1.Range{Start: time.Unix(0, from).UTC(), End: time.Unix(0, to).UTC(), Step: cmp.Or(o.Step, defaultStep).Truncate(time.Millisecond)}
	switch {
	case err != nil:
		return span, err
	case !span.Start.Before(span.End):
		return span, errors.New("--trace.from must be before --trace.to")
	case span.Step <= 0 || span.Step > 7*24*time.Hour:
		return span, errors.New("--trace.step must be from 1ms to 7d")
	case span.End.Sub(span.Start)/span.Step > queryPoints*maxQueries:
		return span, fmt.Errorf("more than %d points: raise --trace.step", queryPoints*maxQueries)
	}
	return span, nil
}

func isPrometheusResponse(in *source) bool {
	has := func(text string) bool { return strings.Contains(in.head, text) }
	return in.head[0] == '{' && (has(`"resultType"`) || has(`"errorType"`) && has(`"status"`)) && !has("}\n{")
}

// readPrometheusResponse reads the saved body of an answer from /api/v1/query_range.
func (p *parser) readPrometheusResponse(in *source) error {
	var response struct {
		Error    string
		Warnings []string
		Data     struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	body, err := io.ReadAll(io.LimitReader(in, maxResponse+1))
	if err != nil {
		return err
	}
	if len(body) > maxResponse {
		return fmt.Errorf("a saved response may be %d MiB at most: wrap the query in sum()", maxResponse>>20)
	}
	var matrix model.Matrix
	switch err := json.Unmarshal(body, &response); {
	case err != nil:
		return fmt.Errorf("not a valid Prometheus response: %w", err)
	case response.Error != "":
		return fmt.Errorf("this is an error from Prometheus: %q", response.Error)
	case promapi.Partial(body):
		return promapi.ErrPartial
	case response.Data.ResultType != "matrix":
		return fmt.Errorf("the result is a %s: save an answer from /api/v1/query_range", quote(response.Data.ResultType))
	case gjson.GetBytes(response.Data.Result, "#").Int() > maxCounter:
		return fmt.Errorf("the result has more than %d series: wrap the query in sum()", maxCounter)
	}
	if err := json.Unmarshal(response.Data.Result, &matrix); err != nil {
		return fmt.Errorf("not a valid Prometheus response: %w", err)
	}
	return p.matrix(matrix, response.Warnings)
}

// matrix keeps the points of each series, under a key of its own so that counters are told apart.
func (p *parser) matrix(matrix model.Matrix, warnings []string) error {
	if o := p.options; o.Kind == kindRequests || o.Time+o.Value+o.Cost+o.Work+o.Key+o.Where != "" {
		return errors.New("a Prometheus result has no columns or single requests: choose what to read in the query")
	}
	for _, warning := range warnings {
		if len(p.summary.Notes) < maxListed {
			p.note("Prometheus warned: %q", warning)
		}
	}
	p.place, p.summary.Columns = "point", map[string]string{"value": "value"}
	p.rateUnit = cmp.Or(p.options.RateUnit, time.Second)
	for _, s := range matrix {
		if s == nil {
			continue
		}
		kind, name := kindRate, string(s.Metric[model.MetricNameLabel])
		if strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_count") {
			kind = kindCounter
		}
		p.summary.Kind = cmp.Or(p.summary.Kind, p.options.Kind, kind)
		p.vague = p.options.Kind == "" && !strings.Contains(p.summary.Name, "rate(")
		key, outOfOrder := s.Metric.Fingerprint().String(), p.summary.OutOfOrderRows
		for _, point := range s.Values {
			p.line++
			if err := p.bad(p.point(point, key)); err != nil {
				return err
			}
		}
		p.summary.OutOfOrderRows = outOfOrder // each series starts from the beginning
	}
	return nil
}

func (p *parser) point(point model.SamplePair, key string) error {
	switch value := float64(point.Value); {
	case math.IsNaN(value):
		p.blanks.add(p.line)
		return nil
	case value < 0 || value > maxValue:
		return fmt.Errorf("%v at %v is not a number from 0 to 1e15", value, point.Timestamp)
	case point.Timestamp < 0 || point.Timestamp > latest/1e6:
		return fmt.Errorf("%v: %w", point.Timestamp, errNotTime)
	default:
		return p.add(row{at: point.Timestamp.UnixNano(), value: value, line: p.line}, key)
	}
}
