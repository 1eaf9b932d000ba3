package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// recipeProgram is what the manual leaves to its reader. It takes the shop's address, and the recipe.
const recipeProgram = `package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/redislimit"
)

const shop = %q

func planOf(key string) string {
	resp, err := http.Get("http://" + shop + "/plan?key=" + key)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	plan, _ := io.ReadAll(resp.Body)
	return string(plan)
}

func main() {
	log.Fatal(run(context.Background(), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: shop})))
}

func run(ctx context.Context, api http.Handler) error {
%s}
`

// recipe returns the block in one language from the manual's recipe.
func recipe(t *testing.T, language string) string {
	page, err := os.ReadFile("../docs/quotas.md")
	testkit.Must(t, err)
	block := regexp.MustCompile("(?s)## Sell an API\n.*?```" + language + "\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("the recipe has no %s", language)
	}
	return string(block[1])
}

// shop is the API that is sold, and its records of customers.
type shop struct {
	plans sync.Map
	held  chan chan struct{} // each request for /hold sends what ends it
}

func (s *shop) planOf(key string) string {
	plan, _ := s.plans.LoadOrStore(key, "")
	return plan.(string)
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/plan":
		_, _ = io.WriteString(w, s.planOf(r.FormValue("key")))
	case "/hold":
		end := make(chan struct{})
		s.held <- end
		<-end
	}
}

// customer calls the API through front, and reads its quota from the agent at web.
type customer struct {
	*shop
	t               *testing.T
	key, front, web string
}

// refusal is the policy and reason that refused a call, or empty.
func (c customer) refusal(path string) string {
	req, _ := http.NewRequest(http.MethodGet, "http://"+c.front+path, nil)
	req.Header = http.Header{"X-Api-Key": {c.key}, "X-Plan": {c.planOf(c.key)}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return strings.TrimSpace(strings.TrimPrefix(string(body), "request refused by policy "))
}

func (c customer) expect(what, want string) {
	c.t.Helper()
	if got := c.refusal("/"); got != want {
		c.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (c customer) quota(endpoint string) (answer struct{ Used int }) {
	resp, err := http.Get("http://" + c.web + endpoint + "&policy=monthly&key=" + c.key)
	testkit.Must(c.t, err)
	defer resp.Body.Close()
	testkit.Must(c.t, json.NewDecoder(resp.Body).Decode(&answer))
	return answer
}

func (c customer) meetsTheLimitASecond() {
	admitted, refusal := 0, c.refusal("/")
	for ; refusal == "" && admitted < 500; refusal = c.refusal("/") {
		admitted++
	}
	if used := c.quota("/v1/usage?").Used; refusal != "pace: rate" || admitted < 10 || used != admitted {
		c.t.Errorf("%d admitted and %d billed, and then %q", admitted, used, refusal)
	}
}

// meetsTheCap holds its places through one front, and tries the other too.
func (c customer) meetsTheCap(otherFront string) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for range 2 {
		refused := make(chan string, 1)
		calls.Go(func() { refused <- c.refusal("/hold") })
		select {
		case end := <-c.held:
			defer close(end)
		case why := <-refused:
			c.t.Fatalf("under the cap: %q", why)
		}
	}
	c.expect("a third at once", "pace: concurrency")
	c.front = otherFront
	c.expect("a third elsewhere", "pace: concurrency")
	c.plans.Store(c.key, "pro")
	c.expect("a third after an upgrade", "")
}

func (c customer) meetsTheQuota() {
	c.quota("/v1/check?cost=999")
	c.expect("the month's last", "")
	c.expect("one more", "monthly: rate")
	c.plans.Store(c.key, "pro")
	c.expect("after an upgrade", "")
	if used := c.quota("/v1/usage?plan=pro").Used; used != 1001 {
		c.t.Errorf("%d billed", used)
	}
}

func TestTheRecipeSellsAnAPI(t *testing.T) {
	testkit.Slow(t)
	s := &shop{held: make(chan chan struct{})}
	upstream := httptest.NewServer(s)
	defer upstream.Close()
	api, redis, file := upstream.Listener.Addr().String(), testserver.StartRedis(t), testkit.File(t, recipe(t, "yaml"))
	// Redis gets a long timeout, so that a busy machine does not pass for an outage.
	at := func(front, text string) string {
		return strings.NewReplacer("flyball.yaml", file, "localhost:6379", redis.Addr, "127.0.0.1:8000", front, "127.0.0.1:8080", api,
			"\\\n", "", "Config{URL:", "Config{Timeout: 10e9, URL:", "--redis.url", "--redis.timeout=10s --redis.url").Replace(text)
	}

	proxy, web := testserver.FreeAddr(t), testserver.FreeAddr(t)
	command := strings.Fields(at(proxy, recipe(t, "sh")))
	testserver.Start(t, testserver.Answers("http://"+web+"/-/ready"), testserver.Program(t, command[0]), append(command[1:], "--web.listen-address="+web)...)

	service, program := testserver.FreeAddr(t), filepath.Join(t.TempDir(), "service")
	testkit.Must(t, os.WriteFile(program+".go", fmt.Appendf(nil, recipeProgram, api, at(service, recipe(t, "go"))), 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", program, program+".go").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	testserver.Start(t, testserver.Listens(service), program)

	for name, fronts := range map[string][2]string{"proxy": {proxy, service}, "go": {service, proxy}} {
		t.Run(name, func(t *testing.T) {
			customer{s, t, name + "-ann", fronts[0], web}.meetsTheLimitASecond()
			customer{s, t, name + "-bob", fronts[0], web}.meetsTheCap(fronts[1])
			customer{s, t, name + "-cy", fronts[0], web}.meetsTheQuota()
		})
	}
}
