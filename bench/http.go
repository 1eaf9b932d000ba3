package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-chi/httprate"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/bench/internal/scope"
)

// httpRows call the middleware and the transport directly.
func httpRows() []row {
	const ipv4, ipv6 = "198.18.%d.%d:1234", "[2001:db8:%d:%d::1]:1234"
	return decisionRows(
		decision{name: "Middleware, 10,000 IPv4 clients", ratio: 0.5, twoCores: true, entrants: middlewareEntrants(limit{1000, time.Minute}, ipv4)},
		decision{name: "Middleware, 10,000 IPv6 clients", ratio: 0.5, entrants: middlewareEntrants(limit{1000, time.Minute}, ipv6)},
		decision{name: "Middleware, 10,000 clients over their limit", ratio: 1, refused: true, entrants: middlewareEntrants(limit{1, time.Hour}, ipv4)},
		decision{name: "HTTP client, answered from memory (the baseline does not limit)", entrants: []entrant{
			{"flyball", func(t *scope.T) decider { return clientOver(t, &httplimit.Transport{Base: answerOK{}}) }},
			{"plain http.Client", func(t *scope.T) decider { return clientOver(t, answerOK{}) }},
		}},
	)
}

// headerSink is a ResponseWriter that costs next to nothing.
type headerSink struct {
	header  http.Header
	refused bool
}

func (w *headerSink) Header() http.Header         { return w.header }
func (w *headerSink) Write(p []byte) (int, error) { return len(p), nil }
func (w *headerSink) WriteHeader(code int)        { w.refused = code != http.StatusOK }

// middlewareEntrants limit each client by its address. Both tell it the limit, what remains and when
// that resets, in the headers that they send by default.
func middlewareEntrants(l limit, addressFormat string) []entrant {
	const clients = 10_000
	next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	through := func(h http.Handler) decider {
		addresses := make([]string, clients)
		for i := range addresses {
			addresses[i] = fmt.Sprintf(addressFormat, 2+i/250, 1+i%250)
		}
		start := func() func() bool {
			w, r, i := &headerSink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil), 0
			return func() bool {
				if i++; i == clients {
					i = 0
				}
				r.RemoteAddr = addresses[i]
				clear(w.header)
				h.ServeHTTP(w, r)
				return !w.refused && len(w.header) >= 2
			}
		}
		warm := start()
		for range clients {
			warm()
		}
		return start
	}
	return []entrant{
		{"flyball", func(t *scope.T) decider {
			return through(httplimit.Handler(embed(t, l.fields("token_bucket")+", key: ip, scope: instance"), next))
		}},
		{"httprate", func(*scope.T) decider {
			byIP := func(r *http.Request) (string, error) {
				host, _, err := net.SplitHostPort(r.RemoteAddr)
				return httprate.CanonicalizeIP(host), err
			}
			return through(httprate.LimitBy(l.count, l.period, byIP)(next))
		}},
	}
}

type answerOK struct{}

func (answerOK) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/plain"}}, Body: http.NoBody, Request: r}, nil
}

func clientOver(t *scope.T, transport http.RoundTripper) decider {
	client := http.Client{Transport: transport}
	r, err := http.NewRequest(http.MethodGet, "http://127.0.0.1/", nil)
	t.Must(err)
	return shared(func() bool {
		resp, err := client.Do(r)
		return err == nil && resp.Body.Close() == nil
	})
}
