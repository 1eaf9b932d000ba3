package llm

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	length = flag.Duration("length", 20*time.Second, "how long to overload the model server")
	adapt  = flag.String("adapt", "first_token", "the objective to protect it with")
	whole  = flag.Float64("whole", 0, "the share of answers that are not streamed")
)

const (
	target = 700 * time.Millisecond

	// The model server makes a token for each stream in its batch at every step, and a larger batch takes longer.
	batchSize  = 32
	emptyStep  = 10 * time.Millisecond
	stepEach   = 500 * time.Microsecond
	meanTokens = 30
	// capacity is in answers a second.
	capacity = batchSize * float64(time.Second) / float64(meanTokens*(emptyStep+batchSize*stepEach))
)

// batcher is a model server that sends its headers and a first event at once, and then queues.
type batcher struct{ batch chan struct{} }

func (b batcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	streamed := r.URL.Path != "/whole"
	send := func(data string) {
		if !streamed {
			return
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	var tokens int
	_, _ = fmt.Fscanf(r.Body, `{"max_tokens":%d}`, &tokens)
	_ = r.Body.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	send(`{"choices":[{"delta":{"role":"assistant"}}]}`)
	select {
	case b.batch <- struct{}{}:
		defer func() { <-b.batch }()
	case <-r.Context().Done():
		return
	}
	for due := time.Now(); tokens > 0 && r.Context().Err() == nil; tokens-- {
		due = due.Add(emptyStep + time.Duration(len(b.batch))*stepEach)
		time.Sleep(time.Until(due))
		send(`{"choices":[{"delta":{"content":"word"}}]}`)
	}
	send("[DONE]")
	if !streamed {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"choices":[{"message":{"content":"words"}}]}`)
	}
}

// ask returns the time to the first token or, if none came, to giving up.
func ask(ctx context.Context, client *http.Client, url string, tokens int) (wait time.Duration, admitted bool) {
	began := time.Now()
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"max_tokens":%d}`, tokens)))
	resp, err := client.Do(r)
	if err != nil {
		return time.Since(began), true
	}
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if wait == 0 && strings.Contains(lines.Text(), `"content"`) {
			wait = time.Since(began)
		}
	}
	if wait == 0 {
		wait = time.Since(began)
	}
	return wait, resp.StatusCode != http.StatusTooManyRequests
}

func TestLiveFirstTokenHoldsAtThreeTimesCapacity(t *testing.T) {
	const settling = 8 * time.Second // the guard starts knowing nothing
	p := startProxy(t, serve(t, batcher{make(chan struct{}, batchSize)}), fmt.Sprintf("[{name: model, adapt: {%s: %v}}]", *adapt, target), "--proxy.policy=model")
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	defer client.CloseIdleConnections()

	var (
		clients      sync.WaitGroup
		mu           sync.Mutex
		early, waits []float64
		goodTokens   int
	)
	random, began := rand.New(rand.NewPCG(1, 2)), time.Now()
	for at := time.Duration(0); at < *length; at += time.Duration(random.ExpFloat64() / (3 * capacity) * float64(time.Second)) {
		time.Sleep(time.Until(began.Add(at)))
		tokens := 5 + random.IntN(2*meanTokens-9)
		path := "/"
		if random.Float64() < *whole {
			path = "/whole"
		}
		clients.Go(func() {
			wait, admitted := ask(t.Context(), client, p.url+path, tokens)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case !admitted:
			case path == "/whole": // it has no first token to be late with
				if at >= settling {
					goodTokens += tokens
				}
			case at < settling:
				early = append(early, wait.Seconds())
			default:
				waits = append(waits, wait.Seconds())
				if wait <= target {
					goodTokens += tokens
				}
			}
		})
	}
	clients.Wait()
	p.awaitIdle(t, "model")
	if len(waits) == 0 {
		t.Fatal("nothing was admitted")
	}
	slices.Sort(waits)
	p99, goodput := waits[len(waits)*99/100], float64(goodTokens)/meanTokens/(*length-settling).Seconds()/capacity
	t.Logf("first token: %.3fs at worst in the first %v; then median %.3fs and p99 %.3fs of %d, with goodput %.1f%% of %.1f answers/s",
		slices.Max(early), settling, waits[len(waits)/2], p99, len(waits), 100*goodput, capacity)
	if p99 > target.Seconds() || goodput < 0.9 {
		t.Errorf("want a p99 under %v, and goodput of 90%%", target)
	}
}
