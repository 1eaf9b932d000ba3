package proxy

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/flyball/flyball/cmd/internal/routes"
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
	path := strings.TrimSuffix(base.EscapedPath(), "/") + cmp.Or(routes.LiteralPath(client), "/")
	if strings.HasPrefix(path, "//") { // as Opaque it would be sent as a host
		out.Path, _ = url.PathUnescape(path) // both parts have been parsed
		out.RawPath = routes.StrictPath(path)
	} else {
		out.Opaque = path
	}
	return out
}
