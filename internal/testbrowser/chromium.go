package testbrowser

import (
	"io"
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

type chromium struct{ *socket }

func startChromium(t *testing.T) chromium {
	addr := testserver.FreeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	testkit.Must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars", "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--remote-debugging-port=" + port,
	}
	if os.Getuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	var page string
	testserver.Start(t, func() bool {
		page = firstPage(addr)
		return page != ""
	}, "chromium", append(args, "about:blank")...)
	c := chromium{dial(t, page)}
	c.call("Page.enable", object{})
	c.call("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	c.call("Page.addScriptToEvaluateOnNewDocument", object{"source": "(" + watchFaults + ")()"})
	return c
}

// firstPage gives the address of its socket, once there is one.
func firstPage(addr string) string {
	response, err := http.Get("http://" + addr + "/json/list")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	list, _ := io.ReadAll(response.Body) // too little, and the caller asks again
	return gjson.GetBytes(list, `#(type=="page").webSocketDebuggerUrl`).Str
}

func (c chromium) open(url string) { c.call("Page.navigate", object{"url": url}) }

func (c chromium) resize(width, height int) {
	c.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

func (c chromium) eval(expression string) (string, error) {
	result, err := c.try("Runtime.evaluate", object{"expression": expression})
	return result.Get("result.value").Str, err
}

func (c chromium) mouse(x, y, clicks int) {
	c.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": x, "y": y})
	for i := range clicks {
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			c.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": i + 1})
		}
	}
}

func (c chromium) touch(x, y int) {
	c.call("Input.dispatchTouchEvent", object{"type": "touchStart", "touchPoints": []object{{"x": x, "y": y}}})
	c.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}})
}

func (c chromium) press(key string) {
	text := map[string]string{"Enter": "\r"}[key]
	if len(key) == 1 {
		text = key
	}
	c.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": key, "text": text})
	c.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key})
}

func (c chromium) screenshot() string {
	return c.call("Page.captureScreenshot", object{"captureBeyondViewport": true}).Get("data").Str
}
