package auth

import (
	"maps"
	"net/http"
	"strings"
)

// gateway is how one kind of gateway asks over HTTP. Each has its own path, so that no header which a
// client can send decides which headers are believed.
type gateway struct {
	name string
	// uriInQuery is for Envoy, which keeps the method and host, and appends the URI to the query.
	uriInQuery bool
	// authRequest is for nginx, which may ask again about one request, and takes only 403 for no.
	authRequest bool
}

const (
	// requestIDHeader carries nginx's $request_id.
	requestIDHeader = "Flyball-Request-Id"
	// permitHeader carries a permit to the gateway. When nginx asks again, it brings those that it has.
	permitHeader = "Flyball-Permit"
)

// Mount adds /v1/auth/NAME to mux for each kind of gateway.
func (h *Handler) Mount(mux *http.ServeMux) {
	for _, g := range []gateway{{name: "nginx", authRequest: true}, {name: "caddy"}, {name: "traefik"}, {name: "envoy", uriInQuery: true}} {
		mux.HandleFunc("/v1/auth/"+g.name, func(w http.ResponseWriter, r *http.Request) { g.write(w, r, h.Ask(r.Context(), g.read(r))) })
	}
}

func (g gateway) read(r *http.Request) Question {
	q := Question{Via: g.name, Query: r.URL.RawQuery, Header: r.Header.Clone(), uriInQuery: g.uriInQuery}
	if g.uriInQuery {
		q.Query, q.URI, _ = strings.Cut(q.Query, "&uri=")
		q.Method, q.Host = r.Method, r.Host
	} else {
		q.Method, q.Host, q.URI = r.Header.Get("X-Forwarded-Method"), r.Header.Get("X-Forwarded-Host"), r.Header.Get("X-Forwarded-Uri")
	}
	if g.authRequest {
		q.requestID = r.Header.Get(requestIDHeader)
	}
	return q
}

func (g gateway) write(w http.ResponseWriter, r *http.Request, a Answer) {
	// nginx keeps only the latest answer's header, and has one log line for all of a request's permits.
	if earlier := r.Header.Get(permitHeader); g.authRequest && earlier != "" {
		a.Permit = strings.TrimSuffix(earlier+","+a.Permit, ",")
	}
	if a.Permit != "" {
		w.Header().Set(permitHeader, a.Permit)
	}
	if a.Status == http.StatusOK {
		return
	}
	maps.Copy(w.Header(), a.Header)
	if g.authRequest && !a.Misconfigured {
		// nginx reads no body here, and would close a connection that had one.
		w.WriteHeader(http.StatusForbidden)
		return
	}
	http.Error(w, a.Body, a.Status)
}
