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

// piece is what the most lenient server takes for a segment of a path. It splits one at a backslash
// or an escaped slash, and ignores case and ;parameters.
type piece struct {
	name          string
	hasParameters bool
}

// cutPiece takes the first piece off decoded text.
func cutPiece(text string) (p piece, rest string, more bool) {
	if i := strings.IndexAny(text, `/\`); i >= 0 {
		text, rest, more = text[:i], text[i+1:], true
	}
	p.name, _, p.hasParameters = strings.Cut(strings.ToLower(text), ";")
	return p, rest, more
}

// blank reports whether a server may skip the piece.
func (p piece) blank() bool { return p.name == "" || p.name == "." }

// isOneSegment reports whether no server would skip or split an escaped segment.
func isOneSegment(segment string) bool {
	p, _, more := cutPiece(unescape(segment))
	return !more && !p.blank()
}

// climbs reports whether a decoded path has a .. segment, which servers resolve in too many ways to guess.
func climbs(path string) bool {
	for more := strings.Contains(path, ".."); more; {
		var p piece
		p, path, more = cutPiece(path)
		if p.name == ".." {
			return true
		}
	}
	return false
}

func unescape(segment string) string {
	decoded, _ := url.PathUnescape(segment) // it is from a URL that was parsed
	return decoded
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
