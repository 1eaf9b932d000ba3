package console

import (
	"context"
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

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"golang.org/x/crypto/bcrypt"

	"github.com/flyball/flyball/internal/cli/webserver"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab fails the test on any script error, or anything that the Content-Security-Policy blocks.
func newTab(t *testing.T) tab {
	ctx, cancel := remote.NewAllocator(context.Background(), testserver.StartChromium(t))
	t.Cleanup(cancel)
	ctx, cancel = context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)
	var listening sync.WaitGroup
	t.Cleanup(listening.Wait)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Source == "security" || message.IsException() {
				t.Errorf("the browser said: %v", message)
			}
		}
	})
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Must(b.t, err)
	return text
}

func (b tab) await(condition string) {
	b.t.Helper()
	testserver.Eventually(b.t, condition, func() bool {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition))
		return err == nil && done // it fails during a navigation
	})
}

func (b tab) prefer(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Must(b.t, err)
}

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
	f, down := newShop(t), new(atomic.Bool)
	address := serveBehindProxy(t, f, down)
	b := newTab(t)
	const names = `[...document.querySelectorAll(".name a")].map(a => a.textContent).join(" ")`
	b.do(chromedp.EmulateViewport(360, 400), chromedp.Navigate(address))
	b.await(names + ` == "checkout search per-user catalog reports"`)

	// A pin moves a row up. The focus follows it, and the page stays where it was.
	b.eval(`document.getElementById("policy-reports").focus(), scrollTo(0, 120)`)
	f.pin("reports")
	b.await(names + ` == "checkout search per-user reports catalog"`)
	// The browser may scroll by a line or two, to hold the content still when text above it rewraps.
	if got := b.eval(`[document.activeElement.id, Math.abs(scrollY - 120) < 50 || scrollY]`); got != "policy-reports,true" {
		t.Errorf("after an update the focus and scroll are %s", got)
	}

	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "check"))
	b.await(names + ` == "checkout" && document.activeElement.value == "check"`)
	b.do(chromedp.Click(chromedp.CSS("#policy-checkout")))
	b.await(`document.title == "checkout · Over target · flyball" && document.querySelectorAll("figure").length == 3`)
	b.await(`document.querySelector(".narrow path.blue")?.getBBox().width > 20`)

	down.Store(true)
	b.await(`document.getElementById("offline").checkVisibility() && document.querySelector("h1").textContent == "checkout"`)
	down.Store(false)
	b.await(`!document.getElementById("offline").checkVisibility()`)

	const colors = `[getComputedStyle(document.body).backgroundColor, getComputedStyle(document.querySelector("path.blue")).stroke].join(";")`
	b.prefer("light")
	light := strings.Split(b.eval(colors), ";")
	b.prefer("dark")
	if dark := strings.Split(b.eval(colors), ";"); light[0] == dark[0] || light[1] == dark[1] {
		t.Errorf("light is %v, and dark is %v", light, dark)
	}
	for _, query := range []string{"", "?policy=checkout", "?policy=search", "?policy=reports"} {
		b.do(chromedp.Navigate(address + query))
		if got := b.eval(`[document.documentElement.scrollWidth <= innerWidth, document.images.length]`); got != "true,0" {
			t.Errorf("%q: fits a phone, and images: %s", query, got)
		}
	}
}
