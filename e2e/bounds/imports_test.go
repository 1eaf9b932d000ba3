package bounds

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = "../..", &stderr
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func TestImports(t *testing.T) {
	for _, c := range []struct{ rule, list, packages, banned string }{
		{
			"a service links no etcd server, Redis or Envoy", "Deps", "./agent ./agent/httplimit ./agent/grpclimit",
			`^go\.etcd\.io/(etcd/server|bbolt|raft)|redis|^github\.com/(envoyproxy|cncf/xds)/|^testing$`,
		},
		{"only the controller links the etcd server", "Deps", "./cmd/agent ./cmd/sim", `^go\.etcd\.io/etcd/server`},
		{"only the controller links the PromQL parser", "Deps", "./agent/... ./cmd/agent ./cmd/sim", `^github\.com/prometheus/prometheus/`},
		// net/netip only parses addresses. The next rule bans net, and so every package that dials.
		{"the law and the limiters do no I/O", "Imports", "./adaptive ./limiter/...", `^(os|io|bufio|log|syscall)(/|$)`},
		{"the law and the limiters link no network or metrics", "Deps", "./adaptive ./limiter/...", `^(net|os/exec)$|prometheus`},
	} {
		banned := regexp.MustCompile(c.banned)
		args := append([]string{"list", "-f", `{{join .` + c.list + ` "\n"}}`}, strings.Fields(c.packages)...)
		for _, path := range strings.Fields(goCommand(t, args...)) {
			if banned.MatchString(path) {
				t.Errorf("%s, but %s is imported", c.rule, path)
			}
		}
	}
}

func TestGoInstallAcceptsTheModule(t *testing.T) {
	if found := regexp.MustCompile(`(?m)^(replace|exclude)\b.*`).FindString(goCommand(t, "mod", "edit", "-print")); found != "" {
		t.Errorf("go install refuses a module whose go.mod has %q", found)
	}
}
