package trace

import (
	"slices"
	"strconv"
	"strings"
)

// Gatling's simulation.log has tab-separated records of several types. The type is the first field,
// or the third before version 2.2, and the fields that follow it vary by version.

func gatlingType(fields []string) string {
	for _, field := range fields[:min(3, len(fields))] {
		if among(field, "RUN USER REQUEST GROUP ERROR ASSERTION") {
			return field
		}
	}
	return ""
}

// isGatlingLine takes the RUN record too, since a test may start thousands of users before its first request.
func isGatlingLine(line string) bool {
	fields := strings.Split(line, "\t")
	return gatlingType(fields) == "RUN" && slices.ContainsFunc(fields, isUnixMillis) || splitGatlingLine(line, make([]string, logFields))
}

func isGatlingRecord(line string) bool {
	kind := gatlingType(strings.Split(line, "\t"))
	return kind != "" && kind != "REQUEST"
}

// splitGatlingLine reads `REQUEST ... name start end status message`. The name stands for the path.
func splitGatlingLine(line string, cells []string) bool {
	fields := strings.Split(line, "\t")
	start := slices.IndexFunc(fields, isUnixMillis)
	if gatlingType(fields) != "REQUEST" || start < 1 {
		return false
	}
	status := start + slices.IndexFunc(fields[start:], func(field string) bool { return field == "OK" || field == "KO" })
	if status < start {
		return false
	}
	cells[logTime], cells[logPath], cells[logStatus] = fields[start], fields[start-1], fields[status]
	began, _ := digits(fields[start])
	ended, _ := digits(fields[status-1])
	cells[logLatency] = strconv.FormatInt(int64(ended)-int64(began), 10)
	return true
}

func isUnixMillis(field string) bool {
	_, rest := digits(field)
	return rest == "" && len(field) == len("1700000000000")
}
