package sidecar_test

import (
	"testing"

	"github.com/flyball/flyball/internal/testserver"
)

func startTraefik(t *testing.T, agentAddr, service string, oldNew ...string) string {
	front, dir := testserver.FreeAddr(t), t.TempDir()
	routes := testserver.Rewrite(t, "../../../../deploy/traefik/routes.yaml", dir, append(oldNew, shippedService, service, shippedAgent, agentAddr,
		"  routers:\n", "  routers:\n    ready: {rule: Path(`/is-ready-for-tests`), service: site}\n")...)
	config := testserver.Rewrite(t, "../../../../deploy/traefik/traefik.yaml", dir, shippedFront, front, "deploy/traefik/routes.yaml", routes)
	testserver.Start(t, testserver.Answers("http://"+front+"/is-ready-for-tests"), testserver.FindConda(t, "traefik"), "--configFile="+config)
	return "http://" + front
}

func TestTraefik(t *testing.T) {
	t.Run("limits", func(t *testing.T) { testEachClientAndTheSite(t, startTraefik) })
	t.Run("routes", func(t *testing.T) { testRoutes(t, startTraefik) })
	t.Run("without its agent", func(t *testing.T) {
		visit{url: startTraefik(t, testserver.FreeAddr(t), startService(t))}.expect(t, 500)
	})
}
