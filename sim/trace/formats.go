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
		requestLog{split: splitAccessLine}.format("access log"),
		requestLog{split: splitBalancerLine}.format("AWS load balancer log"),
		requestLog{split: splitHAProxyLine, other: isHAProxyNotice}.format("HAProxy log"),
		requestLog{split: splitGatlingLine, other: isGatlingRecord, shows: isGatlingLine}.format("Gatling log"),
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
}

// toolOf gives the zero tool if the columns are those of none.
func toolOf(names []string) tool {
	for _, t := range []tool{
		{name: "Locust history", marks: []string{"Name", "Total Request Count"}, kind: kindCounter, value: "Total Request Count", where: []string{"Name=Aggregated"}},
		{name: "k6", marks: []string{"metric_name", "metric_value"}, kind: kindRequests, where: []string{"metric_name=http_reqs"}},
		{name: "k6", marks: []string{"type", "metric", "data.time"}, kind: kindRequests, time: "data.time", where: []string{"type=Point", "metric=http_reqs"}},
		{name: "JMeter", marks: []string{"elapsed", "label", "responseCode"}, kind: kindRequests},
		{name: "Traefik", marks: []string{"RequestCount", "DownstreamStatus"}, kind: kindRequests}, // that count is a serial number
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
			return f.read(p, in)
		}
	}
	return errors.New("XML and HTML are not read: for JMeter, save the results as CSV") // CSV takes everything else
}
