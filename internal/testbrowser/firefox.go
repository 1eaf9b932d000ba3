package testbrowser

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// preferences keep Firefox off the network, and let it take a password from an address without asking.
const preferences = `user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("app.update.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("network.auth.confirmAuth.enabled", false);
`

type firefox struct {
	*socket
	page string
}

func startFirefox(t *testing.T) firefox {
	addr, profile := testserver.FreeAddr(t), t.TempDir()
	_, port, err := net.SplitHostPort(addr)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600))
	testserver.Start(t, testserver.Answers("http://"+addr+"/"), "firefox", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port, "about:blank")
	f := firefox{socket: dial(t, "ws://"+addr+"/session")}
	f.call("session.new", object{"capabilities": object{}})
	f.call("script.addPreloadScript", object{"functionDeclaration": watchFaults})
	f.page = f.call("browsingContext.create", object{"type": "tab"}).Get("context").Str
	return f
}

func (f firefox) open(url string) {
	f.call("browsingContext.navigate", object{"context": f.page, "url": url, "wait": "complete"})
}

func (f firefox) resize(width, height int) {
	f.call("browsingContext.setViewport", object{"context": f.page, "viewport": object{"width": width, "height": height}})
}

func (f firefox) eval(expression string) (string, error) {
	result, err := f.try("script.evaluate", object{"expression": expression, "target": object{"context": f.page}, "awaitPromise": false})
	return result.Get("result.value").Str, err
}

func (f firefox) perform(source object) {
	f.call("input.performActions", object{"context": f.page, "actions": []object{source}})
}

func (f firefox) point(kind string, x, y, presses int) {
	actions := []object{{"type": "pointerMove", "x": x, "y": y}}
	for range presses {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	f.perform(object{"type": "pointer", "id": kind, "parameters": object{"pointerType": kind}, "actions": actions})
}

func (f firefox) mouse(x, y, clicks int) { f.point("mouse", x, y, clicks) }

func (f firefox) touch(x, y int) { f.point("touch", x, y, 1) }

func (f firefox) press(key string) {
	codes := map[string]string{"Enter": "\ue006", "Escape": "\ue00c", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}
	key = cmp.Or(codes[key], key)
	f.perform(object{"type": "key", "id": "keys", "actions": []object{{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}}})
}

func (f firefox) screenshot() string {
	return f.call("browsingContext.captureScreenshot", object{"context": f.page, "origin": "document"}).Get("data").Str
}
