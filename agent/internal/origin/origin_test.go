package origin

import (
	"net/netip"
	"strings"
	"testing"
)

func proxies() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fe80::/10")}
}

func TestClientIP(t *testing.T) {
	for _, c := range []struct{ name, peer, lines, want string }{
		{"direct peer's header is ignored", "192.0.2.1:5", "198.51.100.1", "192.0.2.1"},
		{"proxy with no header", "10.0.0.1:5", "", "10.0.0.1"},
		{"what the client wrote is ignored", "10.0.0.1:5", "198.51.100.1, 192.0.2.1", "192.0.2.1"},
		{"several proxies and lines", "10.0.0.1:5", "198.51.100.1\n192.0.2.1,10.0.0.3\n10.0.0.2", "192.0.2.1"},
		{"only proxies", "10.0.0.1:5", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"junk ends the walk", "10.0.0.1:5", "198.51.100.1, unknown, 10.0.0.2", "10.0.0.2"},
		{"empty entries", "10.0.0.1:5", "192.0.2.1, ,", "192.0.2.1"},
		{"port", "10.0.0.1:5", "192.0.2.1:80", "192.0.2.1"},
		{"IPv6 by network", "[2001:db8:1:2:3:4:5:6]:5", "", "2001:db8:1:2::/64"},
		{"zoned proxy, bracketed client", "[fe80::1%eth0]:5", "[2001:db8::9]", "2001:db8::/64"},
		{"mapped addresses", "[::ffff:10.0.0.1]:5", "::ffff:192.0.2.1", "192.0.2.1"},
		{"peer with no port", "192.0.2.1", "", "192.0.2.1"},
		{"IPv6 peer with no port", "2001:db8::1", "", "2001:db8::/64"},
		{"Unix socket", "@", "192.0.2.1", ""},
	} {
		if got := ClientIP(c.peer, strings.FieldsFunc(c.lines, func(r rune) bool { return r == '\n' }), proxies()); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzClientCannotChooseItsKey(f *testing.F) {
	f.Add("198.51.100.1, 10.0.0.9")
	f.Fuzz(func(t *testing.T, forged string) {
		for _, got := range []string{
			ClientIP("192.0.2.1:5", []string{forged}, proxies()),
			ClientIP("10.0.0.1:5", []string{forged + ", 192.0.2.1"}, proxies()),
			ClientIP("10.0.0.1:5", []string{forged, "192.0.2.1"}, proxies()),
		} {
			if got != "192.0.2.1" {
				t.Fatalf("keyed as %q", got)
			}
		}
	})
}
