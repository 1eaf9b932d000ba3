package redisstore

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/limiter"
)

func joinCapped(t *testing.T, cfg Config, places int) *member {
	return join(t, open(t, cfg), "p", limiter.Rule{Unlimited: true}).change(func(p *limiter.Params) { p.KeyConcurrency = places })
}

// hold tries to start n requests, and returns the tickets of those that are admitted.
func (m *member) hold(key string, n int) (tickets []*limiter.Ticket) {
	for range n {
		if t, v := m.Acquire(limiter.Request{Key: key}, wallClock()); !v.Refused() {
			tickets = append(tickets, &t)
		}
	}
	return tickets
}

func (m *member) end(tickets []*limiter.Ticket) {
	for _, t := range tickets {
		m.Done(t, wallClock())
	}
}

// awaitFree returns once exactly n of a key's places are free, and leaves them so.
func (m *member) awaitFree(t *testing.T, key string, n int) {
	t.Helper()
	testserver.Eventually(t, strconv.Itoa(n)+" places to be free", func() bool {
		before, tickets := m.fallbacks(), m.hold(key, n+1)
		m.end(tickets)
		return len(tickets) == n && m.fallbacks() == before
	})
}

func TestAFleetSharesEachKeysPlaces(t *testing.T) {
	t.Parallel()
	_, cluster := testserver.StartRedisCluster(t)
	restricted := testserver.StartRedis(t, documentedACL(t))
	for _, url := range []string{"redis://flyball:PASSWORD@" + restricted.Addr, cluster} {
		const limit, keys = 3, 4
		var running [keys]atomic.Int32
		var callers sync.WaitGroup
		var fleet []*member
		for range 3 {
			m := joinCapped(t, Config{URL: url}, limit)
			m.setRule(bucket(1e6)) // so that both scripts share round trips
			fleet = append(fleet, m)
			for i := range 4 * keys {
				callers.Go(func() {
					for range 30 {
						tickets := m.hold(strconv.Itoa(i%keys), 1)
						if n := running[i%keys].Add(int32(len(tickets))); n > limit {
							t.Errorf("%s: %d in flight", url, n)
						}
						time.Sleep(time.Millisecond)
						running[i%keys].Add(-int32(len(tickets)))
						m.end(tickets)
					}
				})
			}
		}
		callers.Wait()
		for key := range keys {
			fleet[0].awaitFree(t, strconv.Itoa(key), limit)
		}
		expect(t, "at one agent", len(fleet[0].hold("k", 2)), 2)
		expect(t, "at another", len(fleet[1].hold("k", 5)), 1)
		expect(t, "fallbacks", fleet[0].fallbacks()+fleet[1].fallbacks()+fleet[2].fallbacks(), 0)
	}
}

func TestAClientThatWaitsForEachAnswerIsNeverRefused(t *testing.T) {
	t.Parallel()
	m := joinCapped(t, Config{URL: testserver.StartRedis(t).URL}, 1)
	for range 500 {
		tickets := m.hold("k", 1)
		expect(t, "admitted", len(tickets), 1)
		m.end(tickets)
	}
}

func TestARefusalByTheRateLeavesThePlaceFree(t *testing.T) {
	t.Parallel()
	url := testserver.StartRedis(t).URL
	m, other := joinCapped(t, Config{URL: url}, 3), joinCapped(t, Config{URL: url}, 3)
	m.setRule(bucket(1))
	expect(t, "admitted", len(m.hold("k", 5)), 1)
	other.awaitFree(t, "k", 2)
}

func TestADeadAgentsPlacesComeBackAndALiveOnesDoNot(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	server := testserver.StartRedis(t)
	proxy := testserver.StartProxy(t, server.Addr)
	dead, live, other := joinCapped(t, Config{URL: "redis://" + proxy.Addr}, 5), joinCapped(t, Config{URL: server.URL}, 5), joinCapped(t, Config{URL: server.URL}, 5)
	live.hold("k", 2)
	dead.hold("k", 3)
	proxy.Cut()
	expect(t, "at first", len(other.hold("k", 5)), 0)
	time.Sleep(placeLife + time.Second)
	expect(t, "later", len(other.hold("k", 5)), 3)
	expect(t, "fallbacks", other.fallbacks(), 0)
}

func TestPlacesAreRightAfterLostRepliesAndAnOutage(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	proxy := testserver.StartProxy(t, server.Addr)
	m, other := joinCapped(t, Config{URL: "redis://" + proxy.Addr, Timeout: 200 * time.Millisecond}, 5), joinCapped(t, Config{URL: server.URL}, 5)
	m.change(func(p *limiter.Params) { p.Shared.Fallback = ledger.FallbackAdmit }) // or the count of agents would matter
	m.awaitFree(t, "k", 5)
	first := m.hold("k", 1)

	// Redis gives a place each time that the call is sent, and no reply comes in time.
	proxy.Delay(func() time.Duration { return 2 * patience })
	expect(t, "by the fallback", len(m.hold("k", 1)), 1)
	sent := m.store.Stats().Calls
	testserver.Eventually(t, "the call to be sent again", func() bool { return m.store.Stats().Calls > sent+1 })
	proxy.Heal()
	awaitUp(t, m.store)
	other.awaitFree(t, "k", 3)

	proxy.Cut()
	m.end(first) // which would never return if it waited for Redis
	expect(t, "in the outage", len(m.hold("k", 2)), 2)
	proxy.Heal()
	other.awaitFree(t, "k", 2)

	server.Do("flushall")
	other.awaitFree(t, "k", 2) // by a renewal
}

func TestAStrayCallTakesNoPlace(t *testing.T) {
	t.Parallel()
	server := testserver.StartRedis(t)
	m, other := joinCapped(t, Config{URL: server.URL}, 1), joinCapped(t, Config{URL: server.URL}, 1)
	stray := &call{ops: []*op{m.ledger.newOp(ledger.HashKey("k"), 1)}, withSource: true}
	m.store.preparePlaces(t.Context(), stray)
	m.end(m.hold("k", 1))
	other.awaitFree(t, "k", 1)
	testkit.Must(t, m.store.client.Process(t.Context(), stray))
	expect(t, "free", len(other.hold("k", 1)), 1)
}

// Agents of different releases share these keys: a change here needs a new version.
func TestVersion1PlacesLayout(t *testing.T) {
	const (
		name    = "flyball:v1:login:49915e0d7d4b402e3017d010bc1c0e83:places"
		expires = "0087f5a55c941943" // 15 s after 1.8e15
		// An agent's ID, its seventh call, and two places.
		other = "4f544845524147454e543132" + "0000000000001c40" + "02000000" + expires
	)
	s := newScripted(t)
	s.store.placesScript = newScript(strings.Replace(placesSource, "redis.call('TIME')", "{0, redis.call('GET', 'clock')}", 1))
	stored, err := hex.DecodeString(other)
	testkit.Must(t, err)
	s.server.Do("set", name, stored, "ex", 3600)
	book := &placeBook{store: s.store, prefix: s.store.policyPrefix("login")}
	first, second := book.newOp(ledger.HashKey("ann"), 3), book.newOp(ledger.HashKey("ann"), 3)
	s.runAll(first, second)
	expect(t, "places given, of 3", first.granted+second.granted, 1)

	got := hex.EncodeToString([]byte(s.server.Do("get", name).(string)))
	own := hex.EncodeToString([]byte(s.store.id[:12])) + "[0-9a-f]{16}" + "01000000" + expires
	if !regexp.MustCompile("^" + other + own + "$").MatchString(got) {
		t.Errorf("stored %s", got)
	}
}
