package trace

import (
	"slices"
	"strings"
)

// splitBalancerLine reads the log of an AWS Application Load Balancer: `type time balancer client:port
// target:port`, three durations, `status target-status received sent "request"`, and more.
// A Classic Load Balancer's is the same without the type.
func splitBalancerLine(line string, cells []string) bool {
	const fromTime = 11 // fields, up to the request
	head, rest, _ := strings.Cut(line, ` "`)
	fields := strings.Fields(head)
	if len(fields) != fromTime && len(fields) != fromTime+1 {
		return false
	}
	fields = fields[len(fields)-fromTime:]
	request, rest, closed := strings.Cut(rest, `"`)
	if !closed || !isUTCTimestamp(fields[0]) {
		return false
	}
	cells[logTime], cells[logClient], cells[logStatus], cells[logBytes] = fields[0], withoutPort(fields[2]), fields[7], fields[10]
	cells[logLatency] = fields[5] // the target's share
	splitRequestLine(request, cells)
	// An Application Load Balancer's first time is that of the answer. The last is when the request arrived.
	for field := range strings.FieldsSeq(rest) {
		if isUTCTimestamp(field) {
			cells[logTime] = field
		}
	}
	return true
}

func isUTCTimestamp(s string) bool {
	return len(s) >= len("2006-01-02T15:04:05Z") && isDigit(s[0]) && s[10] == 'T' && s[len(s)-1] == 'Z'
}

// withoutPort takes the port from an address, which these logs write after IPv6 with or without brackets.
func withoutPort(address string) string {
	if colon := strings.LastIndexByte(address, ':'); colon >= 0 {
		address = address[:colon]
	}
	return strings.Trim(address, "[]")
}

// splitHAProxyLine reads `client:port [time] frontend backend/server timers status bytes ... "request"`,
// which is what `option httplog` writes, after any prefix from syslog.
func splitHAProxyLine(line string, cells []string) bool {
	const timers = 5
	head, request, _ := strings.Cut(line, ` "`)
	fields := strings.Fields(head)
	at := slices.IndexFunc(fields, isHAProxyTime)
	if at < 1 || len(fields) < at+6 || strings.Count(fields[at+3], "/") != timers-1 {
		return false
	}
	cells[logTime], cells[logClient] = strings.Trim(fields[at], "[]"), withoutPort(fields[at-1])
	cells[logStatus], cells[logBytes] = fields[at+4], strings.TrimPrefix(fields[at+5], "+")
	cells[logLatency] = strings.TrimPrefix(fields[at+3][strings.LastIndexByte(fields[at+3], '/')+1:], "+") // the whole, Ta
	splitRequestLine(strings.TrimSuffix(request, `"`), cells)
	return true
}

func isHAProxyTime(field string) bool {
	return strings.HasPrefix(field, "[") && strings.HasSuffix(field, "]") && strings.Count(field, "/") == 2 && strings.Count(field, ":") == 3
}

// isHAProxyNotice recognises what HAProxy says of itself, of its servers and of connections that
// failed before a request. None of these has a backend and a server after a time.
func isHAProxyNotice(line string) bool {
	fields := strings.Fields(line)
	at := slices.IndexFunc(fields, isHAProxyTime)
	return at < 0 || at+1 < len(fields) && strings.HasSuffix(fields[at+1], ":")
}
