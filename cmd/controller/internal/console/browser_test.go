package console

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/testbrowser"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// names is an expression for the overview's policies, in order.
const names = `[...document.querySelectorAll(".name a")].map(a => a.textContent).join(" ")`

// serveBehindProxy puts the console under a password, and then under a prefix. It returns the address to open.
func serveBehindProxy(t *testing.T, f *fixture, down *atomic.Bool) string {
	hash, err := bcrypt.GenerateFromPassword([]byte("open"), bcrypt.MinCost)
	testkit.Must(t, err)
	config := filepath.Join(t.TempDir(), "web.yml")
	testkit.Must(t, os.WriteFile(config, []byte("basic_auth_users: {ops: '"+string(hash)+"'}"), 0o600))
	web, err := webserver.Listen(webserver.Config{Address: "127.0.0.1:0", File: config}, slog.New(slog.DiscardHandler))
	testkit.Must(t, err)
	f.start(web.Mux)
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = web.Serve(t.Context()) })

	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: web.Addr()})
	if code, _ := get(upstream, "/"); code != http.StatusUnauthorized {
		t.Fatalf("got %d without the password", code)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "no upstream", http.StatusBadGateway)
			return
		}
		http.StripPrefix("/ops/flyball", upstream).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return strings.Replace(proxy.URL, "//", "//ops:open@", 1) + "/ops/flyball"
}

func TestInBrowser(t *testing.T) {
	testbrowser.Each(t, func(t *testing.T, b testbrowser.Tab) {
		f, down := newShop(t), new(atomic.Bool)
		address := serveBehindProxy(t, f, down)
		b.Resize(1200, 800)
		browseOverview(b, f, address)
		browseThroughAnOutage(b, down)
		browseSixHours(b, f, address)
	})
}

func browseOverview(b testbrowser.Tab, f *fixture, address string) {
	b.Open(address)
	b.Await(names + ` == "checkout search per-user catalog reports"`)

	// A pin moves a row up, but only once neither the pointer nor the focus is in the table.
	b.Point("#row-catalog .plot", 1, 0)
	b.AwaitReadout("offered 360 admitted 360")
	f.pin("reports")
	b.Await(`document.querySelector("#row-reports").innerText.includes("Pinned") && ` + names + `.endsWith("catalog reports")`)
	b.Eval(`document.getElementById("policy-reports").focus()`)
	b.Point("header", 0.01, 0)
	f.pin("per-user")
	b.Await(`document.querySelector("#row-per-user").innerText.includes("Pinned") && ` + names + `.endsWith("catalog reports")`)
	b.Point("#search", 0.5, 1)
	b.Await(names + `.endsWith("reports catalog")`)

	b.Open(address + "?state=refusing")
	b.Point("#search", 0.5, 1)
	b.Press("c", "h")
	b.Await(names + ` == "checkout" && document.activeElement.value == "ch"`)
	b.Press("Enter")
	b.Await(`location.search == "?q=ch&state=refusing" && document.readyState == "complete"`)
	b.Point("#policy-checkout", 0.5, 1)
	b.Await(`document.title == "checkout · Over target · flyball" && document.querySelectorAll("figure").length == 3`)
}

func browseThroughAnOutage(b testbrowser.Tab, down *atomic.Bool) {
	const offline, held = `document.getElementById("offline").checkVisibility()`, `document.getElementById("held").checkVisibility()`
	for _, blank := range []string{"main", ".sentence"} {
		b.Point(blank, 0.99, 2)
		b.Eval(`window.before = document.querySelector("figure").dataset.times`)
		b.Await(`document.querySelector("figure").dataset.times != before && !` + held)
	}

	b.Point("h1", 0.5, 2)
	b.Await(held)
	down.Store(true)
	b.Await(offline + ` && getSelection().toString() == "checkout"`)
	down.Store(false)
	b.Eval(`getSelection().empty()`)
	b.Await("!" + offline + " && !" + held)
}

// recordSixHours replaces the console's past with a surge, and with a target that was tightened half way.
func recordSixHours(c *Console, until time.Time) {
	c.Close()
	const seconds = 6 * 3600
	c.mu.Lock()
	c.began, c.histories = until.Add(-seconds*time.Second), nil
	c.mu.Unlock()
	block := wire.Override{Block: true, Expires: time.Now().Add(time.Hour), By: "ana", Why: "scraping"}
	block.SetKey("exports", secret)
	for i := range seconds + 1 {
		offered, target := 400.0, 0.5
		if i > seconds/2 {
			offered, target = 900+float64(i%3000)/10, 0.2
		}
		admitted := min(offered, 800)
		c.record(loop.Status{Role: "leader", Controller: true, Policies: []loop.PolicyStatus{{
			Name: "chat", File: "models.yaml", Agents: 3, Rate: 800, Limit: policy.Rate{Count: 800, Period: time.Second},
			Load:    wire.Load{Offered: offered, Admitted: admitted, Throttled: offered - admitted},
			Signals: []loop.SignalStatus{{Name: "first_token", Target: target, Reading: new(admitted / 5000)}},
		}, {
			Name: "exports", File: "shop.yaml", Agents: 3, Key: "bearer", Concurrency: 2, Partial: []wire.Override{block.Shown()},
			Rate: 1000.0 / 86400, Limit: policy.Rate{Count: 1000, Period: 24 * time.Hour}, Load: wire.Load{Offered: 2, Admitted: 0.5},
		}}}, c.began.Add(time.Duration(i)*time.Second))
	}
}

func browseSixHours(b testbrowser.Tab, f *fixture, address string) {
	for i, query := range []string{"", "?policy=search", "?policy=per-user"} {
		b.Open(address + query)
		b.CheckLooks(fmt.Sprint("shop", i))
	}
	recordSixHours(f.console, time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC))
	for i, query := range []string{"", "?policy=exports", "?policy=chat&last=6h"} {
		b.Open(address + query)
		b.CheckLooks(fmt.Sprint("hours", i))
	}
	b.Point("#file", 0.5, 1)
	b.Await(names + ` == "chat" && document.querySelector(".files [aria-current]").innerText == "models.yaml"`)
	b.Point(".files [aria-current]", 0.5, 1)
	b.Await(names + ` == "exports chat" && document.readyState == "complete"`)

	b.Open(address + "?policy=chat&last=6h")
	b.Point(".wide .plot", 0, 0)
	b.AwaitReadout("Jan 1 21:03:00 offered 400 admitted 400 limit 800")
	b.Eval(`document.querySelectorAll("figure")[1].focus()`)
	b.AwaitReadout("Jan 2 03:00:00 reading 160ms target 200ms")
	b.Press("Home", "ArrowRight")
	b.AwaitReadout("Jan 1 21:06:00 reading 80ms target 500ms")
	b.Press("Escape")
	b.Await(`!document.getElementById("chart-readout").checkVisibility()`)
	b.Resize(360, 700)
	b.Touch(".narrow .plot", 0.25)
	b.AwaitReadout("offered 400 admitted 400")
}
