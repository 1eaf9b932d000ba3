package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/flyball/flyball/e2e/internal/rig"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// startChart starts the chart's three controllers, with its flags and certificates.
func (s *site) startChart() {
	t := s.t
	m := testserver.ParseManifest(t, testserver.Helm(t, "template", "flyball", "../../deploy/helm/flyball", "--namespace=limits",
		"--set=image=flyball:1,controller.extraArgs={--config.overrule},prometheus.url="+s.prometheus.URL))
	pods, _ := m.Controllers(t)
	s.etcd = &cluster{t: t, secure: testserver.CertsFrom(t, m.Pair(t, "flyball-ca"), "root").TLS()}
	for i, pod := range pods {
		// A controller is the client of its own member alone.
		own := route{testserver.StartProxy(t, pod.Etcd)}
		c := &candidate{route: own, file: pod.Root + "/etc/flyball/policies/flyball.yaml", data: pod.Root + "/var/lib/flyball/etcd"}
		testkit.Replace(t, c.file, s.policyFile(i))
		c.Controller = &rig.Controller{Process: pod.Start(t, pod.Web, "--etcd.endpoints", strings.Join(own.addrs(), ",")), Addr: pod.Web}
		s.controllers, s.etcd.addrs = append(s.controllers, c), append(s.etcd.addrs, pod.Etcd)
	}
	dir := t.TempDir()
	m["Secret/flyball-agent-etcd"].Write(t, dir)
	s.agentCerts = testserver.Certs{CAFile: dir + "/ca.crt", CertFile: dir + "/tls.crt", KeyFile: dir + "/tls.key"}
	testserver.Eventually(t, "etcd", s.etcd.healthy)
}

func (s *site) embedded() bool { return len(s.etcd.members) == 0 }

func (s *site) lostDisk(i int) fault {
	c := s.controllers[i]
	return fault{"lose a controller and its disk", fmt.Sprint("controller ", i), onMembers, func() {
		c.Stop()
		testkit.Must(s.t, os.RemoveAll(c.data))
	}, c.Restart}
}

// newDisks takes the disk of each controller in turn, so that in the end all the data has been copied. The audit
// would find a second cluster, whose history starts again.
func (s *site) newDisks(*rand.Rand) []fault {
	s.exposure().partitioned = true
	last := len(s.controllers) - 1
	for i := range last {
		f := s.lostDisk(i)
		s.begin([]fault{f})
		f.end()
		s.converge()
	}
	chosen := []fault{s.lostDisk(last)}
	s.begin(chosen)
	return chosen
}
