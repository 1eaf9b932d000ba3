package signals

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/config"

	"github.com/flyball/flyball/adaptive"
)

// readings are by policy name, then by signal name.
type readings map[string]map[string]adaptive.Reading

func (all readings) set(policy, signal string, r adaptive.Reading) {
	if all[policy] == nil {
		all[policy] = map[string]adaptive.Reading{}
	}
	all[policy][signal] = r
}

// policyLabel names the policy on each of the agents' metrics.
const policyLabel = "policy"

const (
	defaultTimeout = 10 * time.Second
	// patience is the longest that Read waits, so that a hung server cannot hold up the control loop.
	patience = adaptive.Tick / 2
	// maxBodyBytes holds an agent's metrics for several thousand policies.
	maxBodyBytes = 64 << 20
)

// Causes of a missing reading that both sources share.
const (
	notYet   = "waiting for the first answer"
	oneOnly  = "waiting for a second sample"
	idle     = "no request finished in the last %v"
	noSeries = "no agent reports %s for this policy"
)

// fetcher runs a source's requests in the background.
type fetcher struct {
	client  *http.Client
	timeout time.Duration
	now     func() time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newFetcher(httpConfigFile string, timeout time.Duration) (*fetcher, error) {
	settings := &config.HTTPClientConfig{FollowRedirects: true, EnableHTTP2: true}
	if httpConfigFile != "" {
		var err error
		settings, _, err = config.LoadHTTPConfigFile(httpConfigFile)
		if err != nil {
			return nil, fmt.Errorf("HTTP config %s: %w", httpConfigFile, err)
		}
	}
	client, err := config.NewClientFromConfig(*settings, "flyball", config.WithUserAgent("flyball"))
	if err != nil {
		return nil, fmt.Errorf("HTTP config %s: %w", httpConfigFile, err)
	}
	client.Transport = cappedTransport{client.Transport}
	if timeout <= 0 {
		timeout = defaultTimeout
	}
	f := &fetcher{client: client, timeout: timeout, now: time.Now}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f, nil
}

// run starts the jobs, and waits until they end, ctx does, or patience runs out.
func (f *fetcher) run(ctx context.Context, jobs []func(context.Context)) {
	done := make(chan struct{}, len(jobs))
	for _, job := range jobs {
		f.running.Go(func() {
			job(f.ctx)
			done <- struct{}{}
		})
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range jobs {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// Close abandons the requests in progress, and waits for them to end.
func (f *fetcher) Close() {
	f.cancel()
	f.running.Wait()
	f.client.CloseIdleConnections()
}

// explain drops the URL from a request's error, which operators read on one line of status.
func (f *fetcher) explain(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v", f.timeout)
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("the answer is larger than %d MiB", maxBodyBytes>>20)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// cappedTransport fails an answer that is longer than maxBodyBytes.
type cappedTransport struct{ next http.RoundTripper }

func (t cappedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxBodyBytes)
	}
	return response, err
}

func (t cappedTransport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

// parseURL takes HOST:PORT as plain HTTP. Its error leaves out the text, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	bare := !strings.Contains(text, "://")
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || bare && u.Port() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("must be HOST:PORT, or an http or https URL")
	}
	return u, nil
}

// clip shortens a message that a server had a hand in.
func clip(message string) string {
	const longest = 300
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}
