package loop

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestOneBusyPolicyOfAThousandIsAllThatIsWritten(t *testing.T) {
	const policies = 1000
	file := []byte("policies:\n")
	for i := range policies {
		file = fmt.Appendf(file, "  - {name: p%d, rate: 100/s}\n", i)
	}
	f := newFixture(t, string(file))
	c, client := f.start(nil), f.etcd.Client()
	member := f.store.Register("agent", func(wire.Report, int64) {})
	t.Cleanup(member.Close)
	offer := func(busy float64) {
		loads := map[string]wire.Load{"p0": {Offered: busy, Admitted: busy}}
		for i := 1; i < policies; i++ {
			loads[fmt.Sprint("p", i)] = wire.Load{Offered: 1, Admitted: 1}
		}
		member.Report(wire.Report{Loads: loads})
		testserver.Eventually(t, "the census", func() bool {
			s := c.snapshot.Load().Settings["p0"]
			return s != nil && s.Census.Demand == busy
		})
	}
	offer(10)
	offer(20) // a tick later, so all that the first report caused has been written
	before := get(client.Get(t.Context(), "any"))(t).Header.Revision
	offer(30)
	var written []string
	for _, dir := range []string{wire.AgentsDir, wire.ControlDir} {
		since := get(client.Get(t.Context(), etcdstore.DefaultPrefix+dir, clientv3.WithPrefix(), clientv3.WithMinModRev(before+1)))(t)
		for _, kv := range since.Kvs {
			written = append(written, string(kv.Key))
		}
	}
	if strings.Join(written, " ") != "/flyball/agents/agent/loads/p0 /flyball/control/limits/p0" {
		t.Errorf("wrote %d keys: %.300s", len(written), strings.Join(written, " "))
	}
}

func TestAnAgentOfVersion1GetsEachLimitInAWholeSetting(t *testing.T) {
	f := newFixture(t, backlogPolicy)
	f.etcd.Ctl("put", "/flyball/agents/old/receipt", `{"version":1,"revision":1,"digest":"1"}`)
	f.start(&f.dial)
	f.await("the policy", func(PolicyStatus) bool { return true })
	f.etcd.Ctl("put", "/flyball/agents/old", `{"version":1,"loads":{"orders":{"offered":200,"admitted":100,"throttled":100}}}`)
	f.dial.value.Store(new(50.0))
	testserver.Eventually(t, "a cut and a census in the setting's own key", func() bool {
		value := strings.TrimSpace(f.etcd.Ctl("get", "--print-value-only", "/flyball/control/settings/orders"))
		s, err := wire.Decode[wire.Setting]([]byte(value))
		return err == nil && strings.HasPrefix(value, `{"version":1,`) && s.Rate == 90 && s.Census.Agents == 1
	})
}
