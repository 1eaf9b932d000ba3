package trace

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
)

// format is one way in which a file can be laid out.
type format struct {
	name string
	// fits looks only at the source's head and sample.
	fits func(*source) bool
	// read names the columns to parser.choose, and then gives each row's cells to parser.row.
	read func(*parser, *source) error
}

// formats are tried in order. For a log with a request on each line, add a requestLog.
func formats() []format {
	return []format{
		{"Prometheus range response", isPrometheusResponse, (*parser).readPrometheusResponse},
		{"JSON", isJSON, (*parser).readJSON},
		{"JSON lines", isJSONLines, (*parser).readJSONLines},
		{"W3C extended log", isExtendedLog, (*parser).readExtendedLog},
		requestLog{split: splitAccessLine, timing: accessTiming}.format("access log"),
		requestLog{split: splitBalancerLine, timing: startsIn(time.Second)}.format("AWS load balancer log"),
		requestLog{split: splitHAProxyLine, other: isHAProxyNotice, timing: startsIn(time.Millisecond)}.format("HAProxy log"),
		requestLog{split: splitGatlingLine, other: isGatlingRecord, shows: isGatlingLine, timing: startsIn(time.Millisecond)}.format("Gatling log"),
		{"CSV", func(in *source) bool { return in.head[0] != '<' }, (*parser).readTable},
	}
}

// tool is a program that writes CSV or JSON, and is known by the columns in marks.
type tool struct {
	name  string
	marks []string
	// time, value, kind and where are what a user would otherwise have to give as Options.
	time, value, kind string
	where             []string
	// smallUnit is that of times that count from zero.
	smallUnit time.Duration
	timing    timing
}

// k6 writes a sample of both these metrics for each request, though a file may have been cut down to the count.
const k6Count, k6Duration = "http_reqs", "http_req_duration"

// k6Metric is the one to read as requests. It is the count whenever an option is about that or its value.
func (p *parser) k6Metric() string {
	o := p.options
	if !p.k6Durations || o.Latency == noLatency || o.Value+o.Kind+o.Cost != "" || strings.Contains(strings.ToLower(o.Where), k6Count) {
		return k6Count
	}
	return k6Duration
}

// toolOf gives the zero tool if the columns are those of none.
func toolOf(names []string, k6Metric string) tool {
	k6Timing := func(column string) timing {
		if k6Metric != k6Duration {
			return timing{}
		}
		return timing{column, time.Millisecond, true}
	}
	for _, t := range []tool{
		{name: "Locust history", marks: []string{"Name", "Total Request Count"}, kind: kindCounter, value: "Total Request Count", where: []string{"Name=Aggregated"}},
		{name: "k6", marks: []string{"metric_name", "metric_value"}, kind: kindRequests, where: []string{"metric_name=" + k6Metric}, timing: k6Timing("metric_value")},
		{name: "k6", marks: []string{"type", "metric", "data.time"}, kind: kindRequests, time: "data.time",
			where: []string{"type=Point", "metric=" + k6Metric}, timing: k6Timing("data.value")},
		{name: "JMeter", marks: []string{"elapsed", "label", "responseCode"}, kind: kindRequests, timing: timing{"elapsed", time.Millisecond, false}},
		// Traefik's count is a serial number.
		{name: "Traefik", marks: []string{"RequestCount", "DownstreamStatus"}, kind: kindRequests, timing: timing{"Duration", time.Nanosecond, true}},
		{name: "Caddy", marks: []string{"ts", "request.uri", "duration"}, kind: kindRequests, timing: timing{"duration", time.Second, true}},
		{name: "Mooncake", marks: []string{"input_length", "output_length"}, kind: kindRequests, smallUnit: time.Millisecond},
		{name: "NGINX Plus status", marks: []string{"nginx_version", "requests.total"}, kind: kindCounter, value: "requests.total"},
	} {
		if !slices.ContainsFunc(t.marks, func(mark string) bool { return find(names, mark) < 0 }) {
			return t
		}
	}
	return tool{}
}

// readFile reads a file in the first format that fits it.
func (p *parser) readFile(ctx context.Context, r io.Reader) error {
	in, err := newSource(ctx, r)
	switch {
	case err != nil:
		return err
	case in.head == "":
		return errors.New("the file is empty")
	case strings.Count(in.head, "\x00") > len(in.head)/1000 || strings.HasPrefix(in.head, "PK\x03\x04"):
		return errors.New("not text: save it as CSV or JSON lines in UTF-8 (gzip is the only compression that is read)")
	}
	for _, f := range formats() {
		if f.fits(in) {
			p.summary.Format, p.summary.Gzip = f.name, in.gzipped
			p.k6Durations = strings.Contains(in.head, k6Duration)
			return f.read(p, in)
		}
	}
	return errors.New("XML and HTML are not read: for JMeter, save the results as CSV") // CSV takes everything else
}
