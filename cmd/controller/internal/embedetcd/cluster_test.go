package embedetcd

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.uber.org/zap"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// trio is three members in the test's process. The first is the one that may found a cluster.
type trio struct {
	t         *testing.T
	authority tls.Certificate
	configs   [3]Config
	starting  [3]chan *Server
	servers   [3]*Server
}

func newTrio(t *testing.T) *trio {
	testkit.Slow(t)
	t.Parallel()
	c := &trio{t: t, authority: testserver.NewCerts(t).Authority}
	certs := testserver.CertsFrom(t, c.authority, controllerUser)
	members := []string{testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)}
	slices.Sort(members)
	for i := range c.configs {
		c.configs[i] = Config{
			Dir: t.TempDir(), Port: netip.MustParseAddrPort(testserver.FreeAddr(t)).Port(), quota: 4 << 20,
			Log:     slog.New(slog.NewTextHandler(t.Output(), nil)).With("self", i),
			Cluster: Cluster{Members: members, Self: members[i], CAFile: certs.CAFile, CertFile: certs.CertFile, KeyFile: certs.KeyFile, Prefix: "/flyball/"},
		}
	}
	t.Cleanup(func() {
		c.await(0, 1, 2)
		c.stop(0, 1, 2)
	})
	return c
}

func (c *trio) begin(members ...int) {
	for _, i := range members {
		started := make(chan *Server, 1)
		c.starting[i] = started
		go func() {
			ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
			defer cancel()
			s, err := Start(ctx, c.configs[i])
			if err != nil && c.t.Context().Err() == nil {
				c.t.Errorf("member %d: %v", i, err)
			}
			started <- s
		}()
	}
}

func (c *trio) await(members ...int) {
	for _, i := range members {
		if c.starting[i] != nil {
			c.servers[i], c.starting[i] = <-c.starting[i], nil
		}
	}
}

func (c *trio) start(members ...int) {
	c.begin(members...)
	c.await(0, 1, 2)
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func (c *trio) stop(members ...int) {
	for _, i := range members {
		if c.servers[i] != nil {
			c.servers[i].etcd.Server.HardStop()
			c.servers[i].Close()
			c.servers[i] = nil
		}
	}
}

func (c *trio) wipe(members ...int) {
	c.stop(members...)
	for _, i := range members {
		testkit.Must(c.t, os.RemoveAll(c.configs[i].Dir))
	}
}

func (c *trio) as(user string) *tls.Config { return testserver.CertsFrom(c.t, c.authority, user).TLS() }

func (c *trio) endpoint(member int) string {
	return netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), c.configs[member].Port).String()
}

func (c *trio) client(member int, secure *tls.Config) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.endpoint(member)}, TLS: secure, Logger: zap.NewNop()})
	testkit.Must(c.t, err)
	c.t.Cleanup(func() { client.Close() })
	return client
}

// put waits out the elections that a busy machine can cause.
func (c *trio) put(client *clientv3.Client, key, value string) (err error) {
	testserver.Eventually(c.t, "an answer", func() bool {
		_, err = client.Put(c.t.Context(), key, value)
		return err == nil || errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrNoSpace)
	})
	return err
}

// wantWhole checks that all three vote, and hold the key /flyball/kept or not.
func (c *trio) wantWhole(kept int64) {
	c.t.Helper()
	for i := range c.servers {
		client := c.client(i, c.as(controllerUser))
		list, err := client.MemberList(c.t.Context())
		testkit.Must(c.t, err)
		if len(list.Members) != 3 || slices.ContainsFunc(list.Members, (*pb.Member).GetIsLearner) {
			c.t.Errorf("member %d knows of %v", i, list.Members)
		}
		got, err := client.Get(c.t.Context(), "/flyball/kept")
		testkit.Must(c.t, err)
		if got.Count != kept {
			c.t.Errorf("member %d has %d keys, want %d", i, got.Count, kept)
		}
	}
}

func TestEachCertificateHasItsRoleFromTheFirstMoment(t *testing.T) {
	c := newTrio(t)
	agent, setting := c.client(0, c.as("flyball-agent")), "/flyball/control/settings/a"
	c.begin(0, 1, 2)
	if err := c.put(agent, setting, ""); !errors.Is(err, rpctypes.ErrPermissionDenied) {
		t.Errorf("the first write of a setting by an agent: %v", err)
	}
	c.start()
	keys := []string{setting, "/flyball/control/overrides/a", "/flyball/history/override/1", "/flyball/agents/a", "/elsewhere"}
	for user, want := range map[string][]string{controllerUser: keys[:4], "flyball-operator": keys[1:3], "flyball-agent": keys[3:4], "stranger": nil} {
		client := c.client(2, c.as(user))
		written := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return c.put(client, key, "") != nil })
		if !slices.Equal(written, want) {
			t.Errorf("%s wrote %v, want %v", user, written, want)
		}
	}

	anonymous, foreign := c.as("flyball-agent"), c.as("flyball-agent")
	anonymous.Certificates = nil
	foreign.Certificates = testserver.CertsFrom(t, testserver.NewCerts(t).Authority, controllerUser).TLS().Certificates
	for name, secure := range map[string]*tls.Config{"no certificate": anonymous, "another authority": foreign} {
		secure.NextProtos = []string{"h2"}
		conn, err := tls.Dial("tcp", c.endpoint(1), secure)
		if err == nil {
			_, err = conn.Read(make([]byte, 1)) // in TLS 1.3, the verdict follows the handshake
			conn.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "tls:") {
			t.Errorf("a client with %s: %v", name, err)
		}
	}
	for user, want := range map[string]bool{controllerUser: true, "flyball-agent": false, "flyball-operator": false} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: c.as(user), DisableKeepAlives: true}}
		response, err := client.Get("https://" + c.configs[0].Cluster.Self + "/members")
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s as a peer: %v", user, err)
		}
	}
}

func TestLostDisks(t *testing.T) {
	c := newTrio(t)
	c.start(0, 1, 2)
	testkit.Must(t, c.put(c.client(0, c.as(controllerUser)), "/flyball/kept", ""))
	for i := range c.servers {
		c.wipe(i)
		c.start(i)
		c.wantWhole(1)
	}

	t.Log("two lose their disks, and the third is away")
	c.stop(2)
	c.wipe(0, 1)
	c.begin(0, 1)
	for _, member := range c.configs[0].Cluster.Members[:2] {
		testserver.Eventually(t, "a blank member", testserver.Listens(member))
	}
	select {
	case <-c.starting[0]:
		c.starting[0] = nil
		t.Fatal("they founded a second cluster")
	case <-time.After(6 * retryAfter):
	}
	c.start(2)
	c.wantWhole(1)

	t.Log("two lose their disks while the third runs")
	c.wipe(1, 2)
	c.begin(1, 2)
	<-c.servers[0].Stopped()
	c.stop(0)
	c.start(0)
	c.wantWhole(1)

	t.Log("all lose their disks")
	c.wipe(0, 1, 2)
	c.start(0, 1, 2)
	c.wantWhole(0)
}

func TestTheFounderLosesItsDiskWhileAnotherJoins(t *testing.T) {
	c := newTrio(t)
	c.begin(0)
	// The others only say that they are blank, and one of them then joins a founder that promotes nobody.
	var blanks []*peers
	for i := 1; i < 3; i++ {
		p, err := listenToPeers(&c.configs[i].Cluster, true)
		testkit.Must(t, err)
		blanks = append(blanks, p)
	}
	c.start()
	c.servers[0].stop()
	c.servers[0].running.Wait()
	for _, p := range blanks {
		p.close()
	}
	failed := make(chan error, 1)
	go func() {
		_, err := Start(t.Context(), c.configs[1])
		failed <- err
	}()
	testserver.Eventually(t, "a learner that has started", func() bool {
		return slices.ContainsFunc(c.servers[0].etcd.Server.Cluster().Members(), func(m *membership.Member) bool { return m.IsLearner && m.IsStarted() })
	})

	c.wipe(0)
	c.begin(0, 2)
	if err := <-failed; !errors.Is(err, errStopped) {
		t.Fatalf("the member that was joining got %v", err)
	}
	c.start(1)
	c.wantWhole(0)
}

func TestAMemberThatMayBeBehindGivesNoNewcomerAnID(t *testing.T) {
	c := newTrio(t)
	c.start(0, 1, 2)
	c.stop(1, 2)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: c.as(controllerUser), DisableKeepAlives: true}}
	response, err := client.Get("https://" + c.configs[0].Cluster.Self + "/members")
	testkit.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("with no quorum it answered %s", response.Status)
	}
}

// fill repeats one large write until etcd is full, and returns that write.
func (c *trio) fill() (write func() error) {
	client, filler := c.client(0, c.as(controllerUser)), strings.Repeat("x", 1<<18)
	write = func() error { return c.put(client, "/flyball/kept", filler) }
	testserver.Eventually(c.t, "etcd to be full", func() bool { return write() != nil })
	return write
}

func (c *trio) wantRoom(member int) {
	c.t.Helper()
	if size := c.servers[member].etcd.Server.Backend().Size(); size > c.configs[member].quota/2 {
		c.t.Errorf("member %d still takes %d bytes", member, size)
	}
}

func TestAFullClusterMakesRoom(t *testing.T) {
	c := newTrio(t)
	c.start(0, 1, 2)
	write := c.fill()
	// A member's alarm may be raised late, and is then lifted in the next round.
	testserver.Eventually(t, "room", func() bool {
		for _, s := range c.servers {
			testkit.Must(t, s.tidy(t.Context()))
		}
		return write() == nil
	})
	for i := range c.servers {
		c.wantRoom(i)
	}
	c.wantWhole(1)
}

func TestAFullMemberDoesNotRelyOnTheLeadersCompaction(t *testing.T) {
	c := newTrio(t)
	c.start(0, 1, 2)
	c.fill()
	for i, s := range slices.Backward(c.servers[:]) {
		testkit.Must(t, s.defragment(t.Context()))
		c.wantRoom(i)
	}
}

func TestALoneEtcdsDataIsNotTakenIntoACluster(t *testing.T) {
	c := newTrio(t)
	lone, err := Start(t.Context(), Config{Dir: c.configs[0].Dir, Log: c.configs[0].Log})
	testkit.Must(t, err)
	lone.Close()
	if _, err := Start(t.Context(), c.configs[0]); err == nil || !strings.Contains(err.Error(), "the data of a lone etcd") {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	authority := testserver.NewCerts(t).Authority
	own, agent := testserver.CertsFrom(t, authority, controllerUser), testserver.CertsFrom(t, authority, "flyball-agent")
	for want, spoil := range map[string]func(*Cluster){
		"":                  func(*Cluster) {},
		"not HOST:PORT":     func(c *Cluster) { c.Members[1] = "b" },
		"listed twice":      func(c *Cluster) { c.Members[1] = c.Self },
		"not one of":        func(c *Cluster) { c.Self = "c:2380" },
		"not b":             func(c *Cluster) { c.Self = c.Members[1] },
		"common name":       func(c *Cluster) { c.CertFile, c.KeyFile = agent.CertFile, agent.KeyFile },
		"unknown authority": func(c *Cluster) { c.CAFile = testserver.NewCerts(t).CAFile },
	} {
		self := net.JoinHostPort("localhost", "2380")
		c := Cluster{Members: []string{self, "b:2380"}, Self: self, CAFile: own.CAFile, CertFile: own.CertFile, KeyFile: own.KeyFile}
		spoil(&c)
		if err := c.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
