package redislimit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestParallelRequestsAtTwoAgentsKeepWithinTheTokens(t *testing.T) {
	url := "redis://" + testserver.StartRedis(t).Addr
	const tokens, clients = "name: tokens, rate: 1/d, burst: 1000, key: bearer, cost: llm_tokens", 20
	agents := []member{join(t, url, tokens), join(t, url, tokens)}
	for i, c := range []struct {
		body string
		want int
	}{{`{"max_tokens":300}`, 3}, {`{"max_tokens":64000}`, 1}, {`{}`, 1}} {
		var running sync.WaitGroup
		verdicts, release := make(chan bool, clients), make(chan struct{})
		for n := range clients {
			running.Go(func() {
				w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body))
				r.Header.Set("Authorization", fmt.Sprint("Bearer ", i))
				httplimit.Handler(agents[n%2].Limiter("tokens"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					verdicts <- true
					<-release
				})).ServeHTTP(w, r)
				if w.Code != http.StatusOK {
					verdicts <- false
				}
			})
		}
		expect(t, c.body, admitted(clients, func() bool { return <-verdicts }), c.want)
		close(release)
		running.Wait()
	}
}
