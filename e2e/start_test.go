package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// walk is a reader of docs/start.md, who types its blocks of commands in turn.
type walk struct {
	t      *testing.T
	blocks []string
	setup  string // gives a shell the reader's folder and programs
}

// next takes the next block, which must hold the command that the test expects there.
func (w *walk) next(command string) string {
	w.t.Helper()
	if len(w.blocks) == 0 || !strings.Contains(w.blocks[0], command) {
		w.t.Fatalf("the next block is not %q: %q", command, w.blocks)
	}
	block := w.blocks[0]
	w.blocks = w.blocks[1:]
	return block
}

func (w *walk) run(block string) string {
	w.t.Helper()
	out, err := exec.CommandContext(w.t.Context(), "sh", "-ec", w.setup+block).CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s%v: %s", block, err, out)
	}
	return string(out)
}

// expect runs the next block, whose output must match a pattern.
func (w *walk) expect(command, pattern string) {
	w.t.Helper()
	if out := w.run(w.next(command)); !regexp.MustCompile(pattern).MatchString(out) {
		w.t.Fatalf("%s printed no %s:\n%s", command, pattern, out)
	}
}

// serve leaves the next block running, as in a terminal of its own.
func (w *walk) serve(command, web string) {
	testserver.Start(w.t, testserver.Answers("http://"+web+"/-/ready"), "sh", "-ec", w.setup+"exec "+w.next(command))
}

func (w *walk) awaitStatus(what string, done func(status string) bool) {
	w.t.Helper()
	testserver.Eventually(w.t, what, func() bool {
		status := w.run("controller status")
		return done(status) && strings.Contains(status, "1 of 1 agent")
	})
}

// newWalk reads the page, with its text replaced as oldNew says. Its folder has an access log of 100 requests a second.
func newWalk(t *testing.T, oldNew ...string) *walk {
	page, err := os.ReadFile("../docs/start.md")
	testkit.Must(t, err)
	bin, folder := t.TempDir(), t.TempDir()
	for _, name := range []string{"controller", "agent", "sim"} {
		testkit.Must(t, os.Symlink(testserver.Program(t, name), filepath.Join(bin, name)))
	}
	var log []byte
	for i := range 6000 {
		log = fmt.Appendf(log, "192.0.2.1 - - [04/Jan/2027:10:00:%02d +0000] \"GET / HTTP/1.1\" 200 5\n", i/100)
	}
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "access.log"), log, 0o600))

	w := &walk{t: t, setup: fmt.Sprintf("cd %q; PATH=%q:$PATH\n", folder, bin)}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		w.blocks = append(w.blocks, strings.NewReplacer(oldNew...).Replace(block[1]))
	}
	return w
}

func TestTheWalkEndsInEnforcing(t *testing.T) {
	testkit.Slow(t)
	const capacity, target = 100, 200 * time.Millisecond
	pool := loadgen.NewPool(2, 2*time.Second/capacity)
	service := httptest.NewServer(pool)
	defer service.Close()
	etcd, console, web, proxy := testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)
	w := newWalk(t, "127.0.0.1:3000", service.Listener.Addr().String(), "127.0.0.1:8000", proxy, "127.0.0.1:9771", web,
		"controller run", "controller run --web.listen-address="+console+" --etcd.embedded.port="+testserver.Port(etcd),
		"--etcd.endpoints=127.0.0.1:2379", "--etcd.endpoints="+etcd+" --web.listen-address="+web)
	offer := func(perSecond float64) loadgen.Summary {
		load, from := loadgen.NewLoad(1), time.Now()
		load.Offer(t.Context(), []string{proxy}, perSecond, 2*time.Second)
		load.Close()
		return load.Between(from, time.Now(), target)
	}

	w.expect("controller check", "valid")
	w.expect("sim run", "Goodput")
	w.run("test -s report.html")
	w.run(w.next("mode: shadow"))
	w.serve("controller run", console)
	w.serve("agent", web)
	w.setup += "export FLYBALL_ETCD_ENDPOINTS=" + etcd + "\n"
	inShadow := func(status string) bool { return strings.Contains(status, "(shadow)") }
	w.awaitStatus("the shadow", inShadow)
	w.run(w.next("curl"))

	offer(capacity / 2)
	if got := offer(2 * capacity); got.Refused > 0 {
		t.Errorf("refused in shadow: %+v", got)
	}
	w.expect("controller status", `shadowed_total\{.*"overload"\} [1-9]`)

	w.expect("--diff", "mode: shadow ->")
	w.awaitStatus("the edit", func(status string) bool { return !inShadow(status) })
	if got := offer(2 * capacity); got.Refused == 0 || got.Goodput == 0 {
		t.Errorf("enforcing: %+v", got)
	}

	w.expect("controller shadow", "1 of 1 agent")
	if got := offer(2 * capacity); got.Refused > 0 {
		t.Errorf("refused after the override: %+v", got)
	}
	if len(w.blocks) > 0 {
		t.Errorf("never ran %q", w.blocks)
	}
}
