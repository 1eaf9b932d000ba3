package testserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// Etcd is one member, and unless it came from StartEtcdCluster the only one.
type Etcd struct {
	*Process
	// Addr is the host:port that clients use.
	Addr string

	release etcdRelease
	certs   *Certs
	dataDir string
	member  []string // the flags that a restore needs too
}

// StartEtcd starts etcd with any extra flags. It is the installed one, or with FLYBALL_ETCD=linked
// that of StartLinkedEtcd. The same goes for StartEtcdTLS.
func StartEtcd(t TB, flags ...string) *Etcd {
	t.Helper()
	return startEtcd(t, chosenRelease(t), nil, flags)
}

// StartLinkedEtcd starts the release of etcd that go.mod names, which is newer than Debian's.
func StartLinkedEtcd(t TB, flags ...string) *Etcd {
	t.Helper()
	return startEtcd(t, linkedRelease(), nil, flags)
}

// StartEtcdTLS starts an etcd that speaks only TLS, and demands a client certificate.
func StartEtcdTLS(t TB, certs *Certs, flags ...string) *Etcd {
	t.Helper()
	return startEtcd(t, chosenRelease(t), certs, append([]string{
		"--cert-file", certs.CertFile, "--key-file", certs.KeyFile, "--trusted-ca-file", certs.CAFile, "--client-cert-auth",
	}, flags...))
}

func startEtcd(t TB, release etcdRelease, certs *Certs, flags []string) *Etcd {
	t.Helper()
	e := &Etcd{Addr: FreeAddr(t), release: release, certs: certs, dataDir: filepath.Join(t.TempDir(), "etcd")}
	peer, metrics, client := "http://"+FreeAddr(t), "http://"+FreeAddr(t), "http://"+e.Addr
	if certs != nil {
		client = "https://" + e.Addr
	}
	e.member = []string{"--name", "test", "--data-dir", e.dataDir, "--initial-cluster", "test=" + peer, "--initial-advertise-peer-urls", peer}
	args := slices.Concat(e.member, listenFlags(client, peer), []string{
		"--listen-metrics-urls", metrics,
		// A lone member waits out one election before it serves.
		"--heartbeat-interval", "20", "--election-timeout", "200",
	})
	if testing.Testing() {
		// A disk busy with other work can hold a sync for longer than a lease lasts. Benchmarks pay for theirs.
		args = append(args, "--unsafe-no-fsync")
	}
	serving, listens := Answers(metrics+"/metrics"), Listens(e.Addr)
	e.Process = Start(t, func() bool { return serving() && listens() }, release.server(t), append(args, flags...)...)
	return e
}

// StartEtcdCluster starts three members of the installed etcd, with its default timing.
// A member counts as started once it listens, because it serves nothing without a quorum.
func StartEtcdCluster(t TB, flags ...string) []*Etcd {
	t.Helper()
	return startEtcdCluster(t, installedRelease(), flags)
}

// StartLinkedEtcdCluster is StartEtcdCluster with the release of StartLinkedEtcd.
func StartLinkedEtcdCluster(t TB, flags ...string) []*Etcd {
	t.Helper()
	return startEtcdCluster(t, linkedRelease(), flags)
}

func startEtcdCluster(t TB, release etcdRelease, flags []string) []*Etcd {
	t.Helper()
	members := make([]*Etcd, 3)
	var peers, cluster []string
	for i := range members {
		peers = append(peers, "http://"+FreeAddr(t))
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, peers[i]))
	}
	for i, peer := range peers {
		e := &Etcd{Addr: FreeAddr(t), release: release, dataDir: filepath.Join(t.TempDir(), "etcd")}
		e.member = []string{
			"--name", fmt.Sprint("m", i), "--data-dir", e.dataDir,
			"--initial-cluster", strings.Join(cluster, ","), "--initial-advertise-peer-urls", peer,
		}
		e.Process = Start(t, Listens(e.Addr), release.server(t), slices.Concat(e.member, listenFlags("http://"+e.Addr, peer), flags)...)
		members[i] = e
	}
	return members
}

func listenFlags(client, peer string) []string {
	return []string{
		"--listen-client-urls", client, "--advertise-client-urls", client, "--listen-peer-urls", peer,
		"--logger", "zap", "--log-level", "warn",
	}
}

// Client returns a client that is closed when the test ends.
func (e *Etcd) Client() *clientv3.Client {
	e.t.Helper()
	config := clientv3.Config{Endpoints: []string{e.Addr}, Logger: zap.NewNop()}
	if e.certs != nil {
		config.TLS = e.certs.TLS()
	}
	client, err := clientv3.New(config)
	must(e.t, err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

// Ctl runs etcdctl against the server, and returns its output.
func (e *Etcd) Ctl(args ...string) string {
	e.t.Helper()
	return e.run("etcdctl", append([]string{"--endpoints", e.Addr, "--dial-timeout", "30s", "--command-timeout", "30s"}, args...))
}

func (e *Etcd) run(program string, args []string) string {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, Find(e.t, program), args...).CombinedOutput()
	if err != nil {
		e.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

// Snapshot saves a backup, and returns its path.
func (e *Etcd) Snapshot() string {
	e.t.Helper()
	path := filepath.Join(e.t.TempDir(), "snapshot.db")
	e.Ctl("snapshot", "save", path)
	return path
}

// Restore restarts the server from a backup, at the revision that the backup had.
// Stop every member of a cluster before restoring any.
func (e *Etcd) Restore(snapshot string) {
	e.t.Helper()
	e.Stop()
	must(e.t, os.RemoveAll(e.dataDir))
	e.run(e.release.restorer(e.t), append([]string{"snapshot", "restore", snapshot}, e.member...))
	e.Restart()
}

// Wipe restarts the server with no data.
func (e *Etcd) Wipe() {
	e.t.Helper()
	e.Stop()
	must(e.t, os.RemoveAll(e.dataDir))
	e.Restart()
}
