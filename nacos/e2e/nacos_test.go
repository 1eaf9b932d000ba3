package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/nacos"
)

func file(name string, rate int) string {
	return fmt.Sprintf("policies: [{name: %s, rate: %d/s}]", name, rate)
}

func twoTeams(t *testing.T) *standIn {
	return startStandIn(t, map[string]string{"shop.yaml": file("cart", 1), "search": file("search", 2)})
}

func startAgent(t *testing.T, cfg agent.Config) *agent.Agent {
	cfg.Registerer, cfg.Logger = prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	a, err := agent.New(t.Context(), cfg)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// newCache is not t.TempDir, which fails a test if the SDK writes to it once more after being closed.
func newCache(t *testing.T) string {
	dir, err := os.MkdirTemp("", "nacos")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// embed starts an agent on the real SDK, whose snapshots are in cache.
func embed(t *testing.T, server *standIn, cache string) *agent.Agent {
	client, err := clients.NewConfigClient(vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{{IpAddr: "127.0.0.1", Port: server.port}},
		ClientConfig:  &constant.ClientConfig{NamespaceId: namespace, Username: user, Password: password, CacheDir: cache, LogDir: cache, LogLevel: "error", TimeoutMs: 1000},
	})
	testkit.Must(t, err)
	t.Cleanup(client.CloseClient)
	source, err := nacos.Follow(t.Context(), nacos.Config{Client: client, Group: group, DataIDs: []string{"shop.yaml", "search"}, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(source.Close)
	return startAgent(t, agent.Config{Source: source})
}

func rateOf(l *agent.Limiter) int {
	if p := l.Policy(); p != nil {
		return int(p.Rate.PerSecond())
	}
	return 0
}

func awaitRates(t *testing.T, a *agent.Agent, cart, search int) {
	t.Helper()
	testserver.Eventually(t, fmt.Sprint("the rates ", cart, " and ", search), func() bool {
		return rateOf(a.Limiter("cart")) == cart && rateOf(a.Limiter("search")) == search
	})
}

func TestAnEmbeddedAgentThroughABadConfigAndRestarts(t *testing.T) {
	t.Parallel()
	server, cache := twoTeams(t), newCache(t)
	a := embed(t, server, cache)
	awaitRates(t, a, 1, 2)

	for i, bad := range []string{"policies: [{name: cart, rate: fast}]", ""} {
		before := a.Status().BadValues
		server.publish("shop.yaml", bad)
		testserver.Eventually(t, "the refusal", func() bool { return a.Status().BadValues > before })
		server.publish("search", file("search", 3+i))
		awaitRates(t, a, 1, 3+i)
	}

	server.stop()
	server.publish("shop.yaml", file("cart", 5))
	testkit.Must(t, server.listen())
	awaitRates(t, a, 5, 4)
	server.publish("search", "policies: []")
	awaitRates(t, a, 5, 0)
	server.publish("search", file("search", 6))
	awaitRates(t, a, 5, 6)

	server.stop()
	awaitRates(t, embed(t, server, cache), 5, 6) // from the SDK's snapshots
}

func TestAnAgentThatStartsWhileNacosIsDownCatchesUp(t *testing.T) {
	t.Parallel()
	server := twoTeams(t)
	server.stop()
	a := embed(t, server, newCache(t))
	if known := a.Status().Policies; len(known) > 0 {
		t.Fatalf("it knows %v", known)
	}
	testkit.Must(t, server.listen())
	awaitRates(t, a, 1, 2)
	server.publish("search", file("search", 3))
	awaitRates(t, a, 1, 3)
}

func TestAChangeThatTheSDKMissesStillArrives(t *testing.T) {
	t.Parallel()
	server := twoTeams(t)
	a := embed(t, server, newCache(t))
	testserver.Eventually(t, "the SDK to listen", func() bool { return server.settled("search") })
	server.mu.Lock()
	server.configs["search"] = file("search", 3) // with no push
	server.mu.Unlock()
	awaitRates(t, a, 1, 3)
}

// The clock starts before the push is sent, so it includes the SDK's two requests for the new text.
func TestLiveAChangeArrivesWithin100ms(t *testing.T) {
	server := twoTeams(t)
	cart := embed(t, server, newCache(t)).Limiter("cart")
	var took []time.Duration
	for rate := 10; rate < 25; rate++ {
		testserver.Eventually(t, "the SDK to listen", func() bool { return server.settled("shop.yaml") })
		time.Sleep(300 * time.Millisecond) // the SDK reads a config at most five times a second
		began := time.Now()
		for server.publish("shop.yaml", file("cart", rate)); rateOf(cart) != rate && time.Since(began) < time.Second; {
			time.Sleep(200 * time.Microsecond)
		}
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	t.Logf("median %v, longest %v, of %d", took[len(took)/2], slices.Max(took), len(took))
	if slices.Max(took) > 100*time.Millisecond {
		t.Errorf("changes took %v", took)
	}
}

func TestTheControllerThroughNacosSync(t *testing.T) {
	t.Parallel()
	server, folder, etcd, web := twoTeams(t), filepath.Join(t.TempDir(), "policies"), testserver.StartEtcd(t), testserver.FreeAddr(t)
	nacosSync := filepath.Join(t.TempDir(), "nacos-sync")
	goCommand(t, "build", "-ldflags=-s", "-o", nacosSync, "github.com/flyball/flyball/nacos/cmd/nacos-sync")
	controller := goCommand(t, "-C", "../..", "tool", "-n", "controller")
	hasFiles := func() bool {
		files, _ := filepath.Glob(folder + "/*.yaml")
		return len(files) == 2
	}
	syncing := testserver.Start(t, hasFiles, nacosSync, fmt.Sprint("--nacos.url=http://127.0.0.1:", server.port), "--nacos.namespace="+namespace, "--nacos.group="+group,
		"--nacos.data-id=shop.yaml", "--nacos.data-id=search", "--nacos.user="+user, "--nacos.password-file="+testkit.File(t, password+"\n"), "--folder="+folder)
	running := testserver.Start(t, testserver.Listens(web), controller, "run", "--config.file="+folder, "--etcd.endpoints="+etcd.Addr, "--web.listen-address="+web)
	a := startAgent(t, agent.Config{Etcd: []string{etcd.Addr}})
	awaitRates(t, a, 1, 2)

	server.publish("shop.yaml", "nonsense")
	testserver.Eventually(t, "the refusal", func() bool { return strings.Contains(etcd.Ctl("get", "/flyball/file-refused"), "shop.yaml") })
	server.stop()
	syncing.Restart()
	running.Restart()
	server.publish("search", file("search", 3))
	testkit.Must(t, server.listen())
	awaitRates(t, a, 1, 3)
}

func goCommand(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Stderr = t.Output()
	out, err := command.Output()
	testkit.Must(t, err)
	return strings.TrimSpace(string(out))
}
