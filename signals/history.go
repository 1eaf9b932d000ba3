package signals

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/limiter"
)

// offeredQuery gathers three counters. The label that it sets keeps `or` from dropping one for another.
// Requests that no capacity would have admitted are left out, as they are from the agents' reports.
const offeredQuery = `rate(flyball_requests_admitted_total{%[1]s}[%[3]v])
	or rate(flyball_requests_refused_total{%[1]s,%[2]s}[%[3]v])
	or label_replace(rate(flyball_requests_shadowed_total{%[1]s,%[2]s}[%[3]v]), "flyball_shadowed", "1", "", "")`

// Offered calls each with the requests a second offered to every policy, in every planning.ForecastStep
// that ends after from and no later than to. A policy's steps come in order, and those with no data are
// left out. It makes one query, and on an error calls nothing.
func (p *Prometheus) Offered(ctx context.Context, from, to time.Time, each func(policy string, began time.Time, rate float64)) error {
	const step = planning.ForecastStep
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	query := fmt.Sprintf(offeredQuery, policyLabel+`!=""`+p.matcher,
		fmt.Sprintf(`reason!~"%v|%v"`, limiter.Blocked, limiter.BadCost), model.Duration(step))
	p.mu.Lock()
	query = "sum by (policy) (" + p.cluster.only(query) + ")"
	p.mu.Unlock()
	value, warnings, _, err := p.api.QueryRange(ctx, query, v1.Range{Start: from.Add(step), End: to, Step: step}, v1.WithTimeout(p.timeout))
	value, err = p.whole(value, warnings, err)
	if err != nil {
		return err
	}
	matrix, _ := value.(model.Matrix)
	for _, series := range matrix {
		for _, s := range series.Values {
			each(string(series.Metric[policyLabel]), s.Timestamp.Time().Add(-step), float64(s.Value))
		}
	}
	return nil
}
