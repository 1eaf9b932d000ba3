package auth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/cmd/internal/routes"
	"github.com/flyball/flyball/internal/strictyaml"
	"github.com/flyball/flyball/limiter"
)

// Question is what a gateway asks about one request.
type Question struct {
	// Via names the gateway, and Query is the parameters from its configuration.
	Via, Query string
	// These are the client's. The gateway has put its own peer last in X-Forwarded-For. Ask changes Header.
	Method, Host, URI string
	Header            http.Header
	// Ends says that the gateway reports ends, whatever is in Query. Hold is as for permits.Caller.
	Ends bool
	Hold time.Duration

	requestID  string
	uriInQuery bool
}

// question is a Question that has been parsed.
type question struct {
	// original is the client's request as the gateway saw it. Its URL is nil if that is malformed.
	original    *http.Request
	requestID   string
	healthCheck bool

	// The rest is from the gateway's configuration.
	policies     []string
	routes, ends bool
	name         permits.Name
	cost         float64
	priority     limiter.Priority
	hasPriority  bool
}

// parse rebuilds the client's request. It fails only for what the gateway's configuration gets wrong.
func (asked *Question) parse(haveRoutes bool) (q question, err error) {
	uri := asked.URI
	q.original = &http.Request{Method: asked.Method, Host: asked.Host, Header: asked.Header}
	q.healthCheck = routes.IsHealthCheck(asked.Method, uri, asked.Header)
	q.requestID, q.ends = asked.requestID, asked.Ends
	if !strings.Contains(uri, "#") { // many servers cut there, and would read another path or key
		q.original.URL, _ = url.ParseRequestURI(uri)
	}
	// The gateway put its own peer last. A policy's trusted_proxies say how much more to believe.
	chain := strings.Join(asked.Header["X-Forwarded-For"], ",")
	comma := strings.LastIndexByte(chain, ',')
	q.original.RemoteAddr = strings.TrimSpace(chain[comma+1:])
	q.original.Header.Set("X-Forwarded-For", chain[:max(comma, 0)])

	switch err := q.parseParameters(asked.Query); {
	case err != nil:
		return q, err
	case q.routes && !haveRoutes:
		return q, errors.New("routes needs an agent started with --auth.routes-file")
	case uri == "" && asked.uriInQuery:
		return q, errors.New("path_prefix must end in &uri=")
	case uri == "" || q.original.Method == "":
		return q, errors.New("the gateway must send X-Forwarded-Uri and X-Forwarded-Method")
	case q.original.RemoteAddr == "":
		return q, errors.New("the gateway must end X-Forwarded-For with its client's address")
	}
	return q, nil
}

func (q *question) parseParameters(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fmt.Errorf("malformed query: %w", err)
	}
	for name, values := range query {
		if name != "policy" && len(values) > 1 {
			return fmt.Errorf("%s is given twice", strictyaml.Quote(name))
		}
		switch name {
		case "policy":
			q.policies = values
		case "routes", "ends":
			q.routes, q.ends = q.routes || name == "routes", q.ends || name == "ends"
			if values[0] != "" {
				err = fmt.Errorf("%s takes no value", name)
			}
		case "permit":
			var ok bool
			q.name, ok = permits.ParseName(values[0])
			if !ok {
				err = errors.New("permit must be a UUID that is new for each request")
			}
		case "cost":
			q.cost, err = wayin.ParseCost(values[0])
		case "priority":
			q.hasPriority = true
			q.priority, err = wayin.ParsePriority(values[0])
		default:
			err = wayin.UnknownParameter(name, "policy", "routes", "ends", "permit", "cost", "priority")
		}
		if err != nil {
			return err
		}
	}
	// With no query of its own Caddy would pass on the client's, so there is no default.
	if len(q.policies) == 0 && !q.routes || len(q.policies) > wayin.MaxPolicies {
		return fmt.Errorf("give routes, or policy=NAME from 1 to %d times", wayin.MaxPolicies)
	}
	return nil
}
