package promapi

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/tidwall/gjson"
)

// ErrPartial is for an answer that VictoriaMetrics gave without some of its storage nodes.
var ErrPartial = errors.New("the answer may be partial: the server set isPartial")

// Partial reports whether an answer is marked as VictoriaMetrics marks a partial one, with no warning.
func Partial(answer []byte) bool { return gjson.GetBytes(answer, "isPartial").Bool() }

// New returns a client of the server. It does not connect.
func New(server api.Config) (v1.API, error) {
	plain, err := api.NewClient(server)
	if err != nil {
		return nil, err
	}
	return v1.NewAPI(&client{Client: plain}), nil
}

type client struct {
	api.Client
	hintsRefused atomic.Bool
}

// hints are ignored by Prometheus. Without them Thanos answers from whichever stores are up, and
// VictoriaMetrics answers as of 30s ago.
func hints() url.Values { return url.Values{"partial_response": {"false"}, "nocache": {"1"}} }

func (c *client) Do(ctx context.Context, r *http.Request) (*http.Response, []byte, error) {
	response, body, err := c.send(ctx, r)
	if err == nil && Partial(body) {
		err = ErrPartial
	}
	return response, body, err
}

// send adds the hints until the server refuses them, as Google's managed Prometheus does.
func (c *client) send(ctx context.Context, r *http.Request) (*http.Response, []byte, error) {
	if c.hintsRefused.Load() {
		return c.Client.Do(ctx, r)
	}
	hinted, parameters := r.Clone(ctx), hints()
	maps.Copy(parameters, r.URL.Query())
	hinted.URL.RawQuery = parameters.Encode()
	response, body, err := c.Client.Do(ctx, hinted)
	if err != nil || response.StatusCode != http.StatusBadRequest || !namesAHint(body) {
		return response, body, err
	}
	if r.GetBody != nil {
		r.Body, err = r.GetBody()
		if err != nil {
			return nil, nil, err
		}
	}
	response, body, err = c.Client.Do(ctx, r)
	// An error may name a hint only because it quotes the query, so success is the proof.
	if err == nil && response.StatusCode == http.StatusOK {
		c.hintsRefused.Store(true)
	}
	return response, body, err
}

func namesAHint(message []byte) bool {
	for name := range hints() {
		if bytes.Contains(message, []byte(name)) {
			return true
		}
	}
	return false
}
