package testserver

import (
	"net"
	"os"
)

// StartChromium starts a headless browser that resolves no names, and returns its DevTools URL.
func StartChromium(t TB) string {
	t.Helper()
	addr := FreeAddr(t)
	_, port, err := net.SplitHostPort(addr)
	must(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars", "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--remote-debugging-port=" + port,
	}
	if os.Getuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	Start(t, Answers("http://"+addr+"/json/version"), "chromium", append(args, "about:blank")...)
	return "http://" + addr
}
