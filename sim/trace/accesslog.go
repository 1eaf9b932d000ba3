package trace

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// The fields of an access log, by the names that options use.
const (
	logTime = iota
	logClient
	logUser
	logMethod
	logPath
	logStatus
	logBytes
	logFields
)

// logFormat is a log with a request on a line, and no header to name its fields.
type logFormat struct {
	name string
	// split fills the cells from a request's line, and reports false for any other.
	split func(line string, cells []string) bool
	// other, if set, recognises the lines that such a log also has, and that are not requests.
	other func(line string) bool
}

// logFormatOf gives nil if no line of the sample is a request in a known log.
func logFormatOf(sample []string) *logFormat {
	var cells [logFields]string
	for _, format := range []logFormat{
		{"access log", splitLogLine, nil},
		{"AWS load balancer log", splitBalancerLine, nil},
		{"HAProxy log", splitHAProxyLine, isHAProxyNotice},
	} {
		for _, line := range sample {
			if format.split(line, cells[:]) && strings.Count(cells[logTime], ":") >= 2 && isStatus(cells[logStatus]) {
				return &format
			}
		}
	}
	// A load test may start thousands of users before its first request.
	if slices.ContainsFunc(sample, func(line string) bool { return isGatlingRun(line) || splitGatlingLine(line, cells[:]) }) {
		return &logFormat{"Gatling log", splitGatlingLine, isGatlingRecord}
	}
	return nil
}

// isStatus allows for the logs that write - or -1 when there was no answer.
func isStatus(cell string) bool { return len(cell) == 3 || cell == "-" || cell == "-1" }

func (p *parser) accessLog(in *lines, format *logFormat) error {
	p.summary.Format, p.options.Kind = format.name, Requests
	if p.options.Key == "" {
		p.options.Key = "client"
	}
	if err := p.choose([]string{"time", "client", "user", "method", "path", "status", "bytes"}); err != nil {
		return err
	}
	cells := make([]string, logFields)
	var others tally
	err := p.each(in, func(line string) error {
		switch {
		case format.split(line, cells):
			return p.row(cells)
		case format.other != nil && format.other(line):
			others.add(p.line)
			return nil
		}
		return fmt.Errorf("not in the format of the rest of this %s", format.name)
	})
	if others.count > 0 {
		p.note("Lines that are not requests, left out: %d, from line %d.", others.count, others.first)
	}
	return err
}

// splitLogLine reads `client ident user [time] "method path protocol" status bytes`.
// Whatever follows, such as the combined format's referrer and agent, is not needed.
func splitLogLine(line string, cells []string) bool {
	who, rest, _ := strings.Cut(line, "[")
	when, rest, ok := strings.Cut(rest, `] "`)
	if !ok {
		return false
	}
	cells[logTime] = when
	who = strings.TrimSpace(who)
	cells[logClient] = clientOf(who)
	cells[logUser] = who[strings.LastIndexByte(who, ' ')+1:]
	request, rest, _ := strings.Cut(rest, `" `)
	splitRequestLine(request, cells)
	cells[logStatus], rest, _ = strings.Cut(rest, " ")
	if cells[logBytes], _, _ = strings.Cut(rest, " "); cells[logBytes] == "-" {
		cells[logBytes] = "0"
	}
	return true
}

// splitRequestLine reads `method target protocol`. The target may be a whole URL.
func splitRequestLine(request string, cells []string) {
	cells[logMethod], request, _ = strings.Cut(request, " ")
	target, _, _ := strings.Cut(request, " ")
	target, _, _ = strings.Cut(target, "?")
	if _, rest, whole := strings.Cut(target, "://"); whole && target[0] != '/' {
		_, path, _ := strings.Cut(rest, "/")
		target = "/" + path
	}
	cells[logPath] = target
}

// clientOf reads `client ident user`, before which a log may have its virtual host, or a container's name or time.
func clientOf(who string) string {
	if strings.Count(who, " ") > 2 {
		for field := range strings.FieldsSeq(who) {
			field = strings.TrimSuffix(field, ",") // the first of X-Forwarded-For
			if _, err := netip.ParseAddr(field); err == nil {
				return field
			}
		}
	}
	client, _, _ := strings.Cut(who, " ")
	return client
}
