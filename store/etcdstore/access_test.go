package etcdstore_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestBadConfig(t *testing.T) {
	t.Parallel()
	at := []string{"127.0.0.1:1"}
	absent := filepath.Join(t.TempDir(), "absent")
	for want, config := range map[string]etcdstore.Config{
		"no endpoints":      {},
		"not one host:port": {Endpoints: []string{"127.0.0.1:1,127.0.0.1:2"}},
		"cannot hold":       {Endpoints: []string{"https://me:hunter2@127.0.0.1:1"}},
		"use https":         {Endpoints: []string{"http://127.0.0.1:1"}, CAFile: absent},
		"or none does":      {Endpoints: []string{"127.0.0.1:1", "https://127.0.0.1:2"}},
		"its key file":      {Endpoints: at, CertFile: absent},
		"needs a password":  {Endpoints: at, User: "me"},
		"not both":          {Endpoints: at, User: "me", Password: "hunter2", PasswordFile: absent},
		"password file:":    {Endpoints: at, User: "me", PasswordFile: absent},
		"is empty":          {Endpoints: at, User: "me", PasswordFile: os.DevNull},
		"TLS files":         {Endpoints: at, CAFile: absent},
	} {
		_, err := etcdstore.New(config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestCallsToAnEtcdThatIsDownEndWithTheCause(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	addr := testserver.FreeAddr(t)
	for _, config := range []etcdstore.Config{{}, {User: "me", Password: "secret"}} {
		config.Endpoints = []string{addr}
		_, err := openWith(t, config).Settings(context.Background())
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "connection refused") {
			t.Errorf("user %q: %v", config.User, err)
		}
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certs := testserver.NewCerts(t)
	etcd := testserver.StartEtcdTLS(t, certs)
	config := etcdstore.Config{Endpoints: []string{etcd.Addr}, CAFile: certs.CAFile, CertFile: certs.CertFile, KeyFile: certs.KeyFile}
	store := openWith(t, config)
	publish(t, lead(t, store), 1, setting("api", 1))
	m := join(t, store, "one")
	m.Report(report(1))
	agree(t, followFleet(t, store), m, 1)

	config.CAFile = testserver.NewCerts(t).CAFile
	if _, err := openWith(t, config).Settings(t.Context()); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("with another authority: %v", err)
	}
}

func TestCertificateNamesTheUser(t *testing.T) {
	t.Parallel()
	certs := testserver.NewCerts(t) // for the name localhost
	etcd := testserver.StartEtcdTLS(t, certs, "--bcrypt-cost", "4")
	ctx, admin := t.Context(), etcd.Client()
	done := func(_ any, err error) { testkit.Must(t, err) }
	for _, name := range []string{"root", "localhost"} {
		done(admin.UserAdd(ctx, name, "secret"))
		done(admin.RoleAdd(ctx, name))
		done(admin.UserGrantRole(ctx, name, name))
	}
	dir := etcdstore.DefaultPrefix + wire.AgentsDir
	done(admin.RoleGrantPermission(ctx, "localhost", dir, clientv3.GetPrefixRangeEnd(dir), clientv3.PermissionType(clientv3.PermReadWrite)))
	done(admin.AuthEnable(ctx))

	store := openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, CAFile: certs.CAFile, CertFile: certs.CertFile, KeyFile: certs.KeyFile})
	m := join(t, store, "one")
	m.Report(report(1))
	agree(t, followFleet(t, store), m, 1)
	if err := store.PutOverride(ctx, "api", pin(1, time.Hour)); !errors.Is(err, rpctypes.ErrPermissionDenied) {
		t.Errorf("PutOverride: %v", err)
	}
}

// secure runs the manual's own commands for roles. Each user's password is "secret".
func secure(t *testing.T, etcd *testserver.Etcd) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/controller.md")
	testkit.Must(t, err)
	_, section, _ := strings.Cut(string(manual), "## Roles")
	for line := range strings.Lines(strings.Split(section, "```")[1]) {
		if command, ok := strings.CutPrefix(line, "etcdctl "); ok {
			args := strings.Fields(command)
			if strings.HasPrefix(command, "user add") {
				args[2] += ":secret"
			}
			etcd.Ctl(args...)
		}
	}
}

func TestDocumentedRoles(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, "--bcrypt-cost", "4")
	secure(t, etcd)
	as := func(user string) *etcdstore.Store {
		return openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, User: user, Password: "secret"})
	}
	controller, operator, agent := as("flyball-controller"), as("flyball-operator"), as("flyball-agent")
	publish(t, lead(t, controller), 1, setting("api", 1))
	testkit.Must(t, operator.PutOverride(t.Context(), "api", pin(5, time.Hour)))
	m := join(t, agent, "one")
	m.Report(report(1))
	agree(t, followFleet(t, controller), m, 1)
	if settings, err := agent.Settings(t.Context()); len(settings) != 1 {
		t.Errorf("the agent read %v, %v", settings, err)
	}

	etcd.Ctl("--user", "root:secret", "del", "/flyball/agents/one")
	testserver.Eventually(t, "the agent to see that its key has gone", func() bool { return m.writes.Load() > 2 })

	m.Receipt(wire.Receipt{Revision: 7})
	testserver.Eventually(t, "the operator to see the receipt", func() bool {
		agents, _, _ := operator.ReadFleet(t.Context())
		return len(agents) == 1 && agents[0].Receipt.Revision == 7
	})
	if events, err := operator.History(t.Context()); len(events) != 1 {
		t.Errorf("the operator read %v, %v", events, err)
	}

	_, withdraw, err := operator.Ask(t.Context(), wire.Question{})
	testkit.Must(t, err)
	withdraw()

	denied := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, rpctypes.ErrPermissionDenied) {
			t.Errorf("%s: %v", what, err)
		}
	}
	denied("agent pins", agent.PutOverride(t.Context(), "api", pin(9, time.Hour)))
	denied("agent shadows", agent.PutOverride(t.Context(), wire.All, wire.Override{Shadow: true, Expires: time.Now().Add(time.Hour)}))
	_, _, err = agent.Ask(t.Context(), wire.Question{})
	denied("agent asks", err)
	_, err = agent.Apply(t.Context(), etcdstore.Change{Policy: "api", End: true})
	denied("agent unpins", err)
	for _, user := range []string{"flyball-agent", "flyball-operator"} {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Addr}, Username: user, Password: "secret", Logger: zap.NewNop()})
		testkit.Must(t, err)
		defer client.Close()
		for _, key := range []string{wire.SettingsDir + "api", wire.LeaderKey, wire.PublishedKey, wire.DecisionsDir + "api", wire.HistoryDir + "policy/x"} {
			_, err = client.Put(t.Context(), etcdstore.DefaultPrefix+key, "x")
			denied(user+" writes "+key, err)
		}
		if user == "flyball-agent" {
			_, err = client.Put(t.Context(), etcdstore.DefaultPrefix+wire.HistoryDir+"override/x", "x")
			denied("agent writes history", err)
			_, err = client.Delete(t.Context(), etcdstore.DefaultPrefix+wire.HistoryDir, clientv3.WithPrefix())
			denied("agent deletes history", err)
		}
	}
	if _, err := open(t, etcd.Addr).Settings(t.Context()); err == nil {
		t.Error("read the settings with no user")
	}
}

func TestAuthenticationTurnedOnUnderARunningStore(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, "--bcrypt-cost", "4")
	store := openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, User: "flyball-operator", Password: "secret"})
	testkit.Must(t, store.PutOverride(t.Context(), "api", pin(1, time.Hour)))
	secure(t, etcd)
	testkit.Must(t, store.PutOverride(t.Context(), "api", pin(2, time.Hour)))
}

func TestPasswordFileIsReadAgain(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t, "--bcrypt-cost", "4")
	secure(t, etcd)
	file := filepath.Join(t.TempDir(), "password")
	testkit.Must(t, os.WriteFile(file, []byte("wrong\n"), 0o600))
	store := openWith(t, etcdstore.Config{Endpoints: []string{etcd.Addr}, User: "flyball-agent", PasswordFile: file})
	if _, err := store.Settings(t.Context()); !errors.Is(err, rpctypes.ErrAuthFailed) {
		t.Errorf("with the wrong password: %v", err)
	}
	testkit.Must(t, os.WriteFile(file, []byte("secret\r\n"), 0o600))
	_, err := store.Settings(t.Context())
	testkit.Must(t, err)

	etcd.Ctl("--user", "root:secret", "user", "delete", "flyball-agent")
	etcd.Ctl("--user", "root:secret", "user", "add", "flyball-agent:rotated")
	etcd.Ctl("--user", "root:secret", "user", "grant-role", "flyball-agent", "flyball-agent")
	testkit.Must(t, os.WriteFile(file, []byte("rotated"), 0o600))
	etcd.Restart() // forgets the tokens
	testserver.Eventually(t, "the new password to be used", func() bool {
		_, err := store.Settings(t.Context())
		return err == nil
	})
}
