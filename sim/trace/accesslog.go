package trace

import (
	"errors"
	"net/netip"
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

func looksLikeAccessLog(sample []string) bool {
	var cells [logFields]string
	for _, line := range sample {
		if splitLogLine(line, cells[:]) && strings.Count(cells[logTime], ":") >= 2 && len(cells[logStatus]) == 3 {
			return true
		}
	}
	return false
}

func (p *parser) accessLog(in *lines) error {
	p.summary.Format, p.options.Kind = "access log", Requests
	if p.options.Key == "" {
		p.options.Key = "client"
	}
	if err := p.choose([]string{"time", "client", "user", "method", "path", "status", "bytes"}); err != nil {
		return err
	}
	cells := make([]string, logFields)
	return p.each(in, func(line string) error {
		if !splitLogLine(line, cells) {
			return errors.New("not in the common or combined log format")
		}
		return p.row(cells)
	})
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
	cells[logMethod], request, _ = strings.Cut(request, " ")
	request, _, _ = strings.Cut(request, " ")
	cells[logPath], _, _ = strings.Cut(request, "?")
	cells[logStatus], rest, _ = strings.Cut(rest, " ")
	if cells[logBytes], _, _ = strings.Cut(rest, " "); cells[logBytes] == "-" {
		cells[logBytes] = "0"
	}
	return true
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
