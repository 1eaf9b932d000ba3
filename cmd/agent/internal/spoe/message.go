package spoe

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/cmd/agent/internal/auth"
)

// readQuestion reads the first message of a notify frame. It ignores arguments that it does not know.
func readQuestion(d *decoder) auth.Question {
	q := auth.Question{Via: "haproxy", Header: http.Header{}}
	var peer string
	d.text() // the message's name
	for range d.byte() {
		name := d.text()
		switch value, _ := d.value(); name {
		case "query":
			q.Query = value
		case "method":
			q.Method = value
		case "uri":
			q.URI = cmp.Or(value, "/") // OPTIONS * has no path
		case "peer":
			peer = value
		case "headers": // req.hdrs_bin: names and values, which end with an empty pair
			for list := (decoder{rest: []byte(value)}); list.more(); {
				if name, value := list.text(), list.text(); name != "" {
					q.Header.Add(name, value)
				}
			}
		}
	}
	q.Host = q.Header.Get("Host")
	q.Header.Add("X-Forwarded-For", peer)
	return q
}

// withAnswer adds the variables that deploy/haproxy/haproxy.cfg reads.
func (f frame) withAnswer(a auth.Answer) frame {
	status := a.Status
	if a.Misconfigured {
		status = http.StatusInternalServerError
	}
	return f.set("status", strconv.Itoa(status)).set("permit", a.Permit).
		set("reason", a.Header.Get(httplimit.ReasonHeader)).set("client", a.Header.Get(httplimit.ClientHeader)).
		set("retry", a.Header.Get("Retry-After")).set("usage", a.Header.Get("RateLimit")).set("quota", a.Header.Get("RateLimit-Policy"))
}
