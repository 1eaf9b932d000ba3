package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// The fields of a requestLog, by the names that options use.
const (
	logTime = iota
	logClient
	logUser
	logMethod
	logPath
	logStatus
	logBytes
	logLatency
	logFields
)

// requestLog is a format with a request on each line, and no header to name its fields.
type requestLog struct {
	// split fills the cells from a request's line, and reports false for any other.
	split func(line string, cells []string) bool
	// other, if set, recognises the lines that such a log also has, and that are not requests.
	other func(line string) bool
	// shows recognises a line that only this format has. The default is a request with a time of day and an HTTP status.
	shows func(line string) bool
	// timing says, from the first lines, how latencies are written.
	timing func(sample []string) timing
}

// startsIn is the timing of a log whose times are when requests began.
func startsIn(unit time.Duration) func([]string) timing {
	return func([]string) timing { return timing{"latency", unit, false} }
}

// accessTiming is nginx's, unless the lines are those of Envoy or Traefik, whose latencies have their unit.
func accessTiming(sample []string) timing {
	cells := make([]string, logFields)
	withUnit := func(line string) bool {
		return splitAccessLine(line, cells) && strings.HasSuffix(cells[logLatency], "ms")
	}
	return timing{"latency", time.Second, !slices.ContainsFunc(sample, withUnit)}
}

func (l requestLog) format(name string) format {
	cells := make([]string, logFields)
	if l.shows == nil {
		l.shows = func(line string) bool {
			return l.split(line, cells) && strings.Count(cells[logTime], ":") >= 2 && isStatus(cells[logStatus])
		}
	}
	return format{name, func(in *source) bool { return slices.ContainsFunc(in.sample, l.shows) }, l.read}
}

// isStatus allows for the logs that write - or -1 when there was no answer.
func isStatus(cell string) bool { return len(cell) == 3 || cell == "-" || cell == "-1" }

func (l requestLog) read(p *parser, in *source) error {
	name, cells := p.summary.Format, make([]string, logFields)
	p.options.Kind, p.options.Key = kindRequests, cmp.Or(p.options.Key, "client")
	p.formatTiming = l.timing(in.sample)
	if err := p.choose([]string{"time", "client", "user", "method", "path", "status", "bytes", "latency"}); err != nil {
		return err
	}
	return p.each(in, func(line string) error {
		switch {
		case l.split(line, cells):
			return p.row(cells)
		case l.other != nil && l.other(line):
			p.others.add(p.line)
			return nil
		}
		return fmt.Errorf("not in the format of the rest of this %s", name)
	})
}

// splitAccessLine reads `client ident user [time] "method path protocol" status bytes`.
// Of what follows, only a latency is needed.
func splitAccessLine(line string, cells []string) bool {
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
	cells[logLatency] = latencyAfterStatus(rest, who == "")
	cells[logBytes], _, _ = strings.Cut(rest, " ")
	if cells[logBytes] == "-" {
		cells[logBytes] = "0"
	}
	return true
}

// latencyAfterStatus finds Envoy's %DURATION% in its default format, Traefik's closing 12ms, or nginx's $request_time.
// That is the first field outside quotes with three decimals, bare or after rt= or request_time=.
func latencyAfterStatus(rest string, envoy bool) string {
	if envoy {
		head, _, _ := strings.Cut(rest, `"`)
		if fields := strings.Fields(head); len(fields) == len([...]string{"flags", "received", "sent", "duration", "upstream"}) {
			return fields[3] + "ms"
		}
		return ""
	}
	quoted := false
	for part := range strings.SplitSeq(rest, `"`) {
		for field := range strings.FieldsSeq(part) {
			if quoted {
				break
			}
			field = strings.TrimPrefix(strings.TrimPrefix(field, "rt="), "request_time=")
			if _, after := digits(field); after != field && (after == "ms" || len(after) == len(".000") && after[0] == '.') {
				return field
			}
		}
		quoted = !quoted
	}
	return ""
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
