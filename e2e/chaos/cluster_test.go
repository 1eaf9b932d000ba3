package chaos

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const fillerKey = "/neighbour/filler"

// cluster is etcd as its administrator sees it, with no proxy in between.
type cluster struct {
	t      *testing.T
	addrs  []string
	secure *tls.Config
	// members is empty if the controllers embed them.
	members []*testserver.Etcd
	// asked is the member that the test itself uses, and that a takeover leaves alone.
	asked int
	audit audit

	backup         string
	backupPosition position
}

// etcdStarter starts the members of one release of etcd.
type etcdStarter func(t testserver.TB, flags ...string) []*testserver.Etcd

func startCluster(t *testing.T, start etcdStarter) *cluster {
	c := &cluster{t: t, members: start(t, "--quota-backend-bytes=8000000", "--snapshot-count=1000")}
	for _, member := range c.members {
		c.addrs = append(c.addrs, member.Addr)
	}
	return c
}

// try uses a new connection, which knows nothing of past outages.
func (c *cluster) try(member int, limit time.Duration, do func(context.Context, *clientv3.Client) error) error {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{c.addrs[member]}, TLS: c.secure, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(c.t.Context()), limit)
	defer cancel()
	return do(ctx, client)
}

// must needs a quorum. It tries again, as a busy machine can cause an election at any time.
func (c *cluster) must(do func(context.Context, *clientv3.Client) error) {
	c.t.Helper()
	var err error
	for range 10 {
		if err = c.try(c.asked, 20*time.Second, do); err == nil {
			return
		}
		time.Sleep(time.Second)
	}
	testkit.Must(c.t, err)
}

// healthy reports whether every member takes a write. If etcd is full, it makes room for next time.
func (c *cluster) healthy() bool {
	for i := range c.addrs {
		err := c.try(i, time.Second, func(ctx context.Context, client *clientv3.Client) error {
			_, err := client.Put(ctx, "/neighbour/health", "")
			return err
		})
		if errors.Is(err, rpctypes.ErrNoSpace) {
			_ = c.try(i, 20*time.Second, c.makeRoom) // the next write shows whether it worked
		}
		if err != nil {
			return false
		}
	}
	return true
}

func (c *cluster) fill(ctx context.Context, client *clientv3.Client) error {
	for filler := strings.Repeat("x", 1<<19); ; {
		if _, err := client.Put(ctx, fillerKey, filler); errors.Is(err, rpctypes.ErrNoSpace) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *cluster) makeRoom(ctx context.Context, client *clientv3.Client) error {
	if _, err := client.Delete(ctx, fillerKey); err != nil {
		return err
	}
	if err := c.compact(ctx, client); err != nil {
		return err
	}
	for _, member := range c.members {
		if _, err := client.Defragment(ctx, member.Addr); err != nil {
			return err
		}
	}
	_, err := client.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	return err
}

// compact drops no history that has not been audited.
func (c *cluster) compact(ctx context.Context, client *clientv3.Client) error {
	if err := c.review(ctx, client); err != nil {
		return err
	}
	if _, err := client.Compact(ctx, c.audit.revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}

func (c *cluster) backUp() {
	c.must(c.review)
	c.backup, c.backupPosition = c.members[0].Snapshot(), c.audit.position
}

func (c *cluster) restore() {
	c.must(c.review)
	for _, member := range c.members {
		member.Stop()
	}
	for _, member := range c.members {
		member.Restore(c.backup)
	}
	c.audit.position = c.backupPosition
}
