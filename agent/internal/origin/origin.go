package origin

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/handle"
	"github.com/flyball/flyball/internal/spell"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// Describe fills in a zero request for a policy, which may be nil. What the service set on ctx beats
// what read finds. A key that is missing is empty, so all such requests share one allowance.
func Describe(ctx context.Context, p *policy.Policy, req *agent.Request, read func(policy.Source) string) {
	if p == nil {
		return
	}
	if !p.Key.IsZero() {
		req.Key = spelt(p.Key, read)
	}
	if !p.Plan.IsZero() {
		req.Plan = handle.RankFrom(ctx).Plan
		if req.Plan == "" {
			req.Plan = spelt(p.Plan, read)
		}
	}
	if !p.Tenant.IsZero() {
		req.Tenant = handle.RankFrom(ctx).Tenant
		if req.Tenant == "" {
			req.Tenant = spelt(p.Tenant, read)
		}
	}
	if !p.Priority.IsZero() {
		set := handle.RankFrom(ctx)
		req.Priority = set.Priority
		if !set.HasPriority {
			req.Priority, _ = limiter.ParsePriority(read(p.Priority)) // anything else is Normal
		}
	}
}

func spelt(s policy.Source, read func(policy.Source) string) string {
	if s.Kind == policy.FromIP {
		return read(s) // ClientIP has spelt it, and parsing it again is slow
	}
	return s.Spell(read(Carrier(s)))
}

// Carrier is the part of a request that holds a source's value: for a bearer token, its header.
func Carrier(s policy.Source) policy.Source {
	if s.Kind == policy.FromBearer {
		return policy.Source{Kind: policy.FromHeader, Name: "Authorization"}
	}
	return s
}

// Sole is the value of a header or parameter, or empty if it comes with several different ones.
// Servers disagree on which of those counts, so a client could put a new decoy beside its real key each time.
func Sole(values []string) string {
	if len(values) == 0 || slices.ContainsFunc(values[1:], func(v string) bool { return v != values[0] }) {
		return ""
	}
	return values[0]
}

// ClientIP is the key of Client, or empty if there is none.
func ClientIP(peer string, forwardedFor []string, trusted []netip.Prefix) string {
	if len(forwardedFor) == 0 || len(trusted) == 0 {
		// A server's own spelling of an IPv4 peer is already the key, and parsing it is slow.
		if colon := strings.IndexByte(peer, ':'); colon >= len("0.0.0.0") && peer[0] != '[' {
			return peer[:colon]
		}
	}
	if client := Client(peer, forwardedFor, trusted); client.IsValid() {
		return spell.IP(client)
	}
	return ""
}

// Client is the address behind peer, or the zero Addr if peer is not an IP address. It walks the
// X-Forwarded-For lines from the right for as long as the address in hand is a trusted proxy's:
// whatever is further left, the client could have written.
func Client(peer string, forwardedFor []string, trusted []netip.Prefix) netip.Addr {
	client, ok := parse(peer)
	if !ok {
		return netip.Addr{}
	}
	isProxy := func() bool {
		return slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(client) })
	}
	for _, line := range slices.Backward(forwardedFor) {
		for line != "" && isProxy() {
			comma := strings.LastIndexByte(line, ',')
			entry := strings.TrimSpace(line[comma+1:])
			line = line[:max(comma, 0)]
			if hop, ok := parse(entry); ok {
				client = hop
			} else if entry != "" {
				return client
			}
		}
	}
	return client
}

// parse reads an address, with or without a port.
func parse(text string) (netip.Addr, bool) {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone(""), err == nil
}
