package commands

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testserver"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"controller": func() { New().Main() }})
}

// TestScripts gives each script free addresses in $WEB, $WEB2, $ETCD and $ETCD2, and their ports in $ETCD_PORT and so on.
// $AGENT is the agent program.
func TestScripts(t *testing.T) {
	agent := testserver.Program(t, "agent")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			for _, name := range []string{"WEB", "WEB2", "ETCD", "ETCD2"} {
				addr := testserver.FreeAddr(t)
				env.Setenv(name, addr)
				env.Setenv(name+"_PORT", addr[strings.LastIndex(addr, ":")+1:])
			}
			env.Setenv("AGENT", agent)
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "etcd": startEtcd, "etcd-lacks": etcdLacks, "exits": exits, "hangup": hangup, "prints": prints,
			"prometheus": startPrometheus, "secure-etcd": startSecureEtcd,
		},
	})
}

// await URL PATTERN waits for a page to match, and prints it.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	var body []byte
	for end := time.Now().Add(time.Minute); !pattern.Match(body); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			ts.Fatalf("%s never matched %s:\n%s", args[0], args[1], body)
		}
		request, err := http.NewRequest(http.MethodGet, args[0], nil)
		ts.Check(err)
		request.Header.Set("X-Forwarded-For", "192.0.2.1") // /v1/auth needs a client
		if response, err := http.DefaultClient.Do(request); err == nil {
			body, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
	}
	_, _ = ts.Stdout().Write(body)
}

// exits CODE ARG... runs the controller and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec("controller", args[1:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// prints PATTERN ARG... runs the controller until a line of its output matches.
func prints(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if ts.Check(ts.Exec("controller", args[1:]...)); pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

// hangup sends SIGHUP to the background commands.
func hangup(ts *testscript.TestScript, _ bool, _ []string) {
	for _, cmd := range ts.BackgroundCmds() {
		ts.Check(cmd.Process.Signal(syscall.SIGHUP))
	}
}

// prometheus starts one with nothing to scrape, and sets $PROMETHEUS.
func startPrometheus(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("PROMETHEUS", testserver.StartPrometheus(ts.Value("t").(testserver.TB), nil, time.Minute).URL)
}

// etcd starts one, and sets $ETCD.
func startEtcd(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("ETCD", testserver.StartEtcd(ts.Value("t").(testserver.TB)).Addr)
}

// etcd-lacks TEXT checks every key and value that etcd has ever held.
func etcdLacks(ts *testscript.TestScript, _ bool, args []string) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{ts.Getenv("ETCD")}})
	ts.Check(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	end, err := client.Put(ctx, "end", "")
	ts.Check(err)
	for response := range client.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		for _, event := range response.Events {
			if stored := string(event.Kv.Key) + " " + string(event.Kv.Value); strings.Contains(stored, args[0]) {
				ts.Fatalf("etcd has held %s", stored)
			}
			if event.Kv.ModRevision == end.Header.Revision {
				return
			}
		}
	}
	ts.Fatalf("etcd did not replay its history")
}

// secure-etcd starts one that demands TLS, and sets $ETCD, $CA, $CERT and $KEY.
func startSecureEtcd(ts *testscript.TestScript, _ bool, _ []string) {
	t := ts.Value("t").(testserver.TB)
	certs := testserver.NewCerts(t)
	etcd := testserver.StartEtcdTLS(t, certs)
	client, ctx := etcd.Client(), context.Background()
	_, err := client.UserAdd(ctx, "root", "sesame")
	ts.Check(err)
	_, err = client.UserGrantRole(ctx, "root", "root")
	ts.Check(err)
	_, err = client.AuthEnable(ctx)
	ts.Check(err)
	for name, value := range map[string]string{"ETCD": etcd.Addr, "CA": certs.CAFile, "CERT": certs.CertFile, "KEY": certs.KeyFile} {
		ts.Setenv(name, value)
	}
}
