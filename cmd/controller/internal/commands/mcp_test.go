package commands

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// assistant is an MCP client of a `controller mcp` process.
type assistant struct {
	*mcp.ClientSession
	t *testing.T
}

func connect(t *testing.T, args ...string) assistant {
	t.Helper()
	cmd := exec.Command("controller", append([]string{"mcp", "--timeout=30s"}, args...)...)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	testkit.Must(t, err)
	t.Cleanup(func() {
		if err := session.Close(); err != nil {
			t.Errorf("the server did not end cleanly with its input: %v", err)
		}
	})
	return assistant{session, t}
}

func (a assistant) tools() (names []string) {
	for tool, err := range a.Tools(a.t.Context(), nil) {
		testkit.Must(a.t, err)
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

func (a assistant) call(tool, arguments string) (text string, ok bool) {
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error(), false
	}
	if text = result.Content[0].(*mcp.TextContent).Text; strings.Contains(text, secret) {
		a.t.Errorf("a secret is in %s", text)
	}
	return text, !result.IsError
}

func (a assistant) expect(wantOK bool, tool, arguments string, parts ...string) string {
	a.t.Helper()
	text, ok := a.call(tool, arguments)
	if ok != wantOK || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		a.t.Errorf("%s %s gave ok=%v and %s; want ok=%v and %q", tool, arguments, ok, text, wantOK, parts)
	}
	return text
}

func TestMCP(t *testing.T) {
	t.Parallel()
	s, etcd, web := newSite(t), "--etcd.endpoints="+testserver.StartEtcd(t).Addr, testserver.FreeAddr(t)
	stopController := start(t, "controller", "run", etcd, s.webFlag, "--web.listen-address="+web, "--config.file="+testkit.File(t, secretPolicies))
	start(t, testserver.Program(t, "agent"), etcd, "--web.listen-address="+testserver.FreeAddr(t))
	reader := connect(t, etcd, "--controller.url=https://"+web, "--controller.http-config="+s.clientFile)
	testserver.Eventually(t, "a decision and an agent", func() bool {
		text, _ := reader.call("status", `{}`)
		return strings.Contains(text, `"no_data"`) && strings.Contains(text, `"agents_current":1`) && strings.Contains(text, `"role":"leader"`)
	})

	if names := reader.tools(); !slices.Equal(names, []string{"explain", "forecast", "history", "simulate", "status", "why"}) {
		t.Errorf("the tools are %v", names)
	}
	reader.expect(true, "explain", `{"policy":"checkout"}`, "Holding at 100/s", `"missing":"there is no source`, `"min_rate":50`)
	reader.expect(false, "explain", `{"policy":"chekout"}`, "did you mean checkout")
	reader.expect(true, "forecast", `{"policy":"checkout"}`, "There is no forecast")
	reader.expect(false, "pin", `{"policy":"checkout","rate":"60/s","for":"5m","why":"drill"}`, "unknown tool")
	reader.expect(true, "why", `{"policy":"users","key":"vip-sesame-key"}`, `"key":"v***ey"`, "exempts")
	reader.expect(false, "why", `{"policy":"usres","key":"vip-sesame-key"}`, "did you mean users")
	checkSimulate(reader)

	stopController()
	reader.expect(true, "explain", `{"policy":"checkout"}`, "Holding at 100/s", "from etcd", `"controller":false`)
	checkPins(connect(t, etcd, "--allow-changes"), func(args ...string) {
		testkit.Must(t, exec.Command("controller", append(args, etcd, "--timeout=30s")...).Run())
	})
}

func TestMCPOnPoliciesWithNoRate(t *testing.T) {
	t.Parallel()
	etcd := "--etcd.endpoints=" + testserver.StartEtcd(t).Addr
	file := testkit.File(t, "policies: [{name: bare, adapt: {p99: 200ms}}, {name: floored, adapt: {p99: 200ms, min_rate: 50/s}}]")
	start(t, "controller", "run", etcd, "--web.listen-address="+testserver.FreeAddr(t), "--config.file="+file)
	a := connect(t, etcd, "--allow-changes")
	testserver.Eventually(t, "the decisions", func() bool {
		text, _ := a.call("status", `{}`)
		return strings.Count(text, `"no_data"`) == 2
	})
	a.expect(true, "explain", `{"policy":"bare"}`, `"unlimited":true`, "No rate applies")
	a.expect(false, "pin", `{"policy":"bare","rate":"60/s","for":"5m","why":"drill"}`, "neither a rate nor a min_rate")
	a.expect(false, "pin", `{"policy":"floored","rate":"49/s","for":"5m","why":"drill"}`, "50/s or more")
	a.expect(true, "pin", `{"policy":"floored","rate":"60/s","for":"5m","why":"drill"}`)
	a.expect(true, "simulate", `{"policy":"bare","change":{"adapt":{"p99":"150ms"}},"capacity":"100/s","load":[{"seconds":20,"rate":200}]}`, "proposed")
}

func checkSimulate(a assistant) {
	text := a.expect(true, "simulate", `{"policy":"checkout","change":{"rate":"50/s","adapt":{"max_rate":"50/s"}},"load":[{"seconds":60,"rate":80}]}`)
	var report struct {
		Runs []struct {
			Name     string
			Admitted float64
		}
	}
	testkit.Must(a.t, json.Unmarshal([]byte(text), &report))
	if r := report.Runs; len(r) != 3 || r[1].Admitted < 4400 || r[2].Name != "proposed" || r[2].Admitted > 3100 || r[2].Admitted < 2700 {
		a.t.Errorf("at 80/s for a minute, limits of 100/s and 50/s gave %s", text)
	}
	a.expect(true, "simulate", `{"policy":"checkout","change":{"adapt":{"p99":"150ms"}}}`, "Assumed a capacity", "set capacity.", "set latency_ms.")
	a.expect(false, "simulate", `{"policy":"checkout","change":{"rate":null,"adapt":null}}`, "rate: is required")
	a.expect(false, "simulate", `{"policy":"checkout","change":{},"capacity":"lots"}`, "give a positive rate")
	a.expect(false, "simulate", `{"policy":"checkout","change":{"rat":"5/s"}}`, "unknown field")
	a.expect(false, "simulate", `{"policy":"checkout","change":{"rate":"5/s"}}`, "min_rate")
	a.expect(false, "simulate", `{"policy":"checkout","change":{},"capacity":"1000000/s"}`, "a trial has at most")
	a.expect(false, "simulate", `{"policy":"checkout","change":{},"load":[{"seconds":4000,"rate":1}]}`, "a trial has at most")
}

func checkPins(a assistant, operator func(args ...string)) {
	for arguments, want := range map[string]string{
		`{"policy":"checkout","rate":"49/s","for":"5m","why":"drill"}`:  "outside the bounds",
		`{"policy":"checkout","rate":"501/s","for":"5m","why":"drill"}`: "outside the bounds",
		`{"policy":"checkout","rate":"60/s","for":"2h","why":"drill"}`:  "from 1s to 1h",
		`{"policy":"checkout","rate":"60/s","why":"drill"}`:             "for",
		`{"policy":"checkout","rate":"60/s","for":"5m","why":" "}`:      "reason",
		`{"policy":"users","rate":"0/s","for":"5m","why":"drill"}`:      "fixed limit",
	} {
		a.expect(false, "pin", arguments, want)
	}
	if text := a.expect(true, "history", `{}`); strings.Contains(text, `"pin"`) {
		a.t.Errorf("a refused pin is in the history: %s", text)
	}
	a.expect(true, "pin", `{"policy":"checkout","rate":"3000/m","for":"5m","why":"drill"}`, `"expires"`, `"agents":1`)
	a.expect(true, "explain", `{"policy":"checkout"}`, `"pin":"3000/m"`, `"rate":50`)
	a.expect(true, "history", `{"policy":"checkout","limit":1}`, `"action":"pin"`, `"by":"mcp:`, `"why":"drill"`, `"expires"`)
	a.expect(true, "unpin", `{"policy":"checkout","why":"over"}`)
	a.expect(false, "unpin", `{"policy":"checkout","why":"over"}`, "is not pinned")

	operator("pin", "checkout", "10/s")
	operator("shadow", "checkout")
	a.expect(false, "pin", `{"policy":"checkout","rate":"60/s","for":"5m","why":"drill"}`, "only an operator")
	a.expect(false, "unpin", `{"policy":"checkout","why":"over"}`, "only an operator")
	a.expect(false, "unpin", `{"policy":"checkout/shadow","why":"over"}`, "unknown policy")
	a.expect(true, "explain", `{"policy":"checkout"}`, `"pin":"10/s"`, `"shadow":true`)
}
