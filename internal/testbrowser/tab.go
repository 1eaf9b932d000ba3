package testbrowser

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// watchFaults runs before each page's own scripts.
const watchFaults = `() => {
	window.faults = [];
	addEventListener("error", e => faults.push(e.message));
	addEventListener("unhandledrejection", e => faults.push(e.reason));
	addEventListener("securitypolicyviolation", e => faults.push("blocked by " + e.violatedDirective));
}`

// driver is what differs between browsers. Places are in CSS pixels from the corner of the window.
type driver interface {
	open(url string)
	resize(width, height int)
	// eval fails during a navigation.
	eval(expression string) (string, error)
	// mouse moves, and then clicks so many times.
	mouse(x, y, clicks int)
	touch(x, y int)
	press(key string)
	// screenshot gives the whole page, as a PNG in base 64.
	screenshot() string
}

// Tab is a browser's page. A script's error, or anything that the Content-Security-Policy blocks, fails the test.
type Tab struct {
	t      *testing.T
	driver driver
}

// Each runs a test in Chromium and then in Firefox.
func Each(t *testing.T, test func(*testing.T, Tab)) {
	t.Run("chromium", func(t *testing.T) { test(t, Tab{t, startChromium(t)}) })
	t.Run("firefox", func(t *testing.T) { test(t, Tab{t, startFirefox(t)}) })
}

// Open returns once the page has loaded.
func (b Tab) Open(url string) {
	b.t.Helper()
	_, _ = b.driver.eval("window.left = true") // the first, blank page may not be ready
	b.driver.open(url)
	b.Await(`!window.left && document.readyState == "complete"`)
}

// Resize sets the size of the window.
func (b Tab) Resize(width, height int) { b.driver.resize(width, height) }

// Eval gives the value of a JavaScript expression, as text.
func (b Tab) Eval(expression string) string {
	b.t.Helper()
	text, err := b.driver.eval(`String(window.faults ?? "") + "\0" + String((` + expression + `))`)
	testkit.Must(b.t, err)
	faults, value, _ := strings.Cut(text, "\x00")
	if faults != "" {
		b.t.Fatalf("the browser said: %s", faults)
	}
	return value
}

// Await returns once a JavaScript condition holds.
func (b Tab) Await(condition string) {
	b.t.Helper()
	testserver.Eventually(b.t, condition, func() bool {
		value, _ := b.driver.eval("String(Boolean(" + condition + "))")
		return value == "true"
	})
	b.Eval("0")
}

// place brings an element into view, and gives the point at a share of its width, half way down.
func (b Tab) place(selector string, across float64) (x, y int) {
	b.t.Helper()
	_, err := fmt.Sscan(b.Eval(fmt.Sprintf(`(element => {
		element.scrollIntoView({block: "nearest"});
		const box = element.getBoundingClientRect();
		return [box.left + box.width * %v, box.top + box.height / 2].map(Math.round).join(" ");
	})(document.querySelector(%q))`, across, selector)), &x, &y)
	testkit.Must(b.t, err)
	return x, y
}

// Point moves the mouse to a share of an element's width, and clicks so many times.
func (b Tab) Point(selector string, across float64, clicks int) {
	b.t.Helper()
	x, y := b.place(selector, across)
	b.driver.mouse(x, y, clicks)
}

// Touch taps at a share of an element's width.
func (b Tab) Touch(selector string, across float64) {
	b.t.Helper()
	b.driver.touch(b.place(selector, across))
}

// Press presses keys in turn: characters, Enter, Escape, Home, End, ArrowLeft or ArrowRight.
func (b Tab) Press(keys ...string) {
	for _, key := range keys {
		b.driver.press(key)
	}
}

// AwaitReadout returns once a chart's readout shows the text, with single spaces between its words.
func (b Tab) AwaitReadout(text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`(r => r.checkVisibility() && r.innerText.replace(/\s+/g, " ").includes(%q))(document.getElementById("chart-readout"))`, text))
}

// CheckLooks checks that the page fits a phone and a desk, and leaves the window at the second size.
// With -artifacts, the pictures that it takes of both, in light and dark, are kept.
func (b Tab) CheckLooks(name string) {
	b.t.Helper()
	for _, width := range []int{360, 1200} {
		b.Resize(width, 800)
		b.Await(fmt.Sprintf("innerWidth == %d", width))
		if over := b.Eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"); over != "0" {
			b.t.Errorf("%s is %s pixels too wide for %d", name, over, width)
		}
		backgrounds := map[string]bool{}
		for _, scheme := range []string{"dark", "light"} {
			backgrounds[b.Eval(`document.documentElement.style.colorScheme = "`+scheme+`", getComputedStyle(document.body).backgroundColor`)] = true
			picture, err := base64.StdEncoding.DecodeString(b.driver.screenshot())
			testkit.Must(b.t, err)
			testkit.Must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
		}
		if len(backgrounds) != 2 {
			b.t.Errorf("%s is the same in light and dark", name)
		}
	}
}
