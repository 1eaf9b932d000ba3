package proxy

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// upstreamURL puts the path and query under base as the client spelt them. net/http would drop
// parameters that it cannot parse, and encode anew a path that has a byte such as | in it.
func upstreamURL(base, client *url.URL) *url.URL {
	out := &url.URL{Scheme: base.Scheme, Host: base.Host, RawQuery: client.RawQuery, ForceQuery: client.ForceQuery}
	if base.RawQuery != "" && client.RawQuery != "" {
		out.RawQuery = base.RawQuery + "&" + client.RawQuery
	} else if base.RawQuery != "" {
		out.RawQuery = base.RawQuery
	}
	path := strings.TrimSuffix(base.EscapedPath(), "/") + cmp.Or(literalPath(client), "/")
	if strings.HasPrefix(path, "//") { // as Opaque it would be sent as a host
		out.Path, _ = url.PathUnescape(path) // both parts have been parsed
		out.RawPath = strictPath(path)
	} else {
		out.Opaque = path
	}
	return out
}

// literalPath is a parsed URL's path as it was written.
func literalPath(u *url.URL) string {
	if u.RawPath != "" {
		return u.RawPath
	}
	return u.EscapedPath()
}

// strictPath percent-encodes the bytes that a path may not hold, and leaves the rest as they are.
func strictPath(path string) string {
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
