package agent_test

import (
	"net/netip"
	"testing"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

// admittedFrom tries a request ten times.
func admittedFrom(l *agent.Limiter, key, client string) (n int) {
	addr, _ := netip.ParseAddr(client) // none if it is empty
	for range 10 {
		if !l.Check(agent.Request{Key: key, Client: addr}).Refused() {
			n++
		}
	}
	return n
}

func TestTheNarrowestNetworkDecidesForAnAddress(t *testing.T) {
	l := agenttest.Limiter(t, `rate: 2/h, key: ip, exceptions: [
		{key: 10.0.0.0/8, block: true}, {network: 10.1.0.0/16, rate: 5/h}, {key: 10.1.0.9, exempt: true},
		{network: "2001:db8::/32", block: true}, {key: "2001:db8:0:1::7", rate: 3/h}, {network: "2001:db8:0:1::8", exempt: true}]`)
	for _, c := range []struct {
		key, client string
		want        int
	}{
		{"11.0.0.1", "", 2},
		{"10.0.0.1", "", 0},
		{"::ffff:10.0.0.1", "", 0},
		{"64:ff9b::a00:1", "", 0},
		{"10.1.0.1", "", 5},
		{"10.1.0.2", "", 0}, // the network has one allowance
		{"10.1.0.9", "", 10},
		{"11.0.0.2", "10.1.0.9", 2}, // the service gave another address as the key
		{"2001:db8:0:2::/64", "", 0},
		{"2001:db8:0:1::/64", "2001:db8:0:1::8", 10},
		{"2001:db8:0:1::/64", "2001:db8:0:1::9", 3},
		{"", "", 2},
	} {
		if got := admittedFrom(l, c.key, c.client); got != c.want {
			t.Errorf("%+v: %d admitted", c, got)
		}
	}
	if l.AllowKey("10.9.9.9") {
		t.Error("AllowKey admitted a blocked address")
	}
}

func TestANetworkDecidesUnderAnotherKey(t *testing.T) {
	l := agenttest.Limiter(t, `rate: 2/h, key: caller, exceptions: [
		{network: 10.0.0.0/8, exempt: true}, {network: 192.0.2.0/24, block: true}, {network: "2001:db8::/32", rate: 5/h},
		{key: thief, block: true}, {key: staff, exempt: true}]`)
	for _, c := range []struct {
		key, client string
		want        int
	}{
		{"ann", "10.0.0.1", 10},
		{"ann", "192.0.2.1", 0},
		{"ann", "2001:db8::1%eth0", 5},
		{"ann", "", 2}, // none of those was charged to the key
		{"thief", "10.0.0.1", 0},
		{"staff", "192.0.2.1", 0},
		{"10.0.0.1", "", 2},
		{"10.0.0.0/8", "11.0.0.1", 2},
	} {
		if got := admittedFrom(l, c.key, c.client); got != c.want {
			t.Errorf("%+v: %d admitted", c, got)
		}
	}
}
