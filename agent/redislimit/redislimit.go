package redislimit

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/store/redisstore"
)

// Config says where Redis is. Only URL is required.
type Config = redisstore.Config

// Client is the value for agent.Config.Redis. It is safe for concurrent use.
type Client struct {
	store               *redisstore.Store
	up, calls, failures *prometheus.Desc
}

// New connects to Redis. It fails on a bad Config, but never because Redis is down: it waits up to
// a second, or until ctx ends, and then keeps trying while each policy's fallback decides.
func New(ctx context.Context, cfg Config) (*Client, error) {
	store, err := redisstore.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return &Client{
		store:    store,
		up:       prometheus.NewDesc("flyball_redis_up", "Whether the breaker is closed for every Redis node.", nil, nil),
		calls:    prometheus.NewDesc("flyball_redis_calls_total", "Scripts sent to Redis.", nil, nil),
		failures: prometheus.NewDesc("flyball_redis_failures_total", "Times that Redis failed or was late, and a breaker opened.", nil, nil),
	}, nil
}

// Close gives back its unspent advances and disconnects.
func (c *Client) Close() error { return c.store.Close() }

// Ledger implements agent.Redis.
func (c *Client) Ledger(policy string) ledger.Ledger { return c.store.Ledger(policy) }

// Up implements agent.Redis.
func (c *Client) Up() bool { return c.store.Stats().Up }

// Describe implements prometheus.Collector. The Agent calls it.
func (c *Client) Describe(ch chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, ch) }

// Collect implements prometheus.Collector. The Agent calls it.
func (c *Client) Collect(ch chan<- prometheus.Metric) {
	stats, up := c.store.Stats(), 0.0
	if c.Up() {
		up = 1
	}
	ch <- prometheus.MustNewConstMetric(c.up, prometheus.GaugeValue, up)
	ch <- prometheus.MustNewConstMetric(c.calls, prometheus.CounterValue, float64(stats.Calls))
	ch <- prometheus.MustNewConstMetric(c.failures, prometheus.CounterValue, float64(stats.Failures))
}
