package routes

import (
	"fmt"
	"net/url"
	"strings"
)

// foldHost removes what does not change which site a Host header names: case, port and a final dot.
func foldHost(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: bracketed(host)}).Hostname(), "."))
}

// bracketed writes a bare IPv6 address as a Host header would.
func bracketed(host string) string {
	if strings.Count(host, ":") > 1 && host[0] != '[' {
		return "[" + host + "]"
	}
	return host
}

// foldPath reduces a decoded path to what the most lenient server would make of it: it ignores
// case, empty and dot segments, and ;parameters, and takes a backslash for a slash. It reports
// false for a .. segment, which servers resolve in too many ways to guess.
func foldPath(path string) (string, bool) {
	path = strings.ToLower(path)
	if !strings.ContainsAny(path, `\;`) && !strings.Contains(path, "//") && !strings.Contains(path, "/.") {
		return path, true
	}
	var folded strings.Builder
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		name, _, _ := strings.Cut(segment, ";")
		switch name {
		case "..":
			return "", false
		case "", ".":
		default:
			folded.WriteByte('/')
			folded.WriteString(name)
		}
	}
	return folded.String(), true
}

// LiteralPath is a parsed URL's path as it was written.
func LiteralPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

// StrictPath percent-encodes the bytes that a path may not hold, and leaves the rest as they are.
func StrictPath(path string) string {
	illegal := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune("\"#<>?\\^`{|}", c) }
	if !strings.ContainsFunc(path, illegal) {
		return path
	}
	var strict []byte
	for _, c := range []byte(path) {
		if illegal(rune(c)) {
			strict = fmt.Appendf(strict, "%%%02X", c)
		} else {
			strict = append(strict, c)
		}
	}
	return string(strict)
}
