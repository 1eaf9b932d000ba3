package etcdstore_test

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// wantWrites fails unless change writes just these keys, each with a small value.
func wantWrites(t *testing.T, client *clientv3.Client, change func(), want ...string) {
	t.Helper()
	before := get(t, client, "none").Header.Revision
	change()
	var keys []string
	for _, kv := range get(t, client, "").Kvs {
		if kv.ModRevision <= before {
			continue
		}
		keys = append(keys, strings.TrimPrefix(string(kv.Key), etcdstore.DefaultPrefix))
		if len(kv.Value) > 200 {
			t.Errorf("%s took %d bytes", kv.Key, len(kv.Value))
		}
	}
	if !slices.Equal(keys, want) {
		t.Errorf("wrote %v, want %v", keys, want)
	}
}

func TestANewLimitDoesNotRewriteTenThousandExceptions(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	store, s := open(t, etcd.Addr), setting("api", 10)
	s.Policy.Key, s.Policy.Scope = policy.Source{Kind: policy.FromCaller}, policy.Instance
	for key := range 10_000 {
		s.Policy.Exceptions = append(s.Policy.Exceptions, policy.Exception{Key: fmt.Sprintf("%060d", key), Exempt: true})
	}
	term := lead(t, store)
	publish(t, term, 1, s)
	s.Census = wire.Census{Agents: 3, Demand: 7, Revision: 5}
	wantWrites(t, etcd.Client(), func() { publish(t, term, 1, s) }, "control/limits/api")
	if stored, err := store.Settings(t.Context()); !reflect.DeepEqual(new(stored["api"]).Limit(), s.Limit()) {
		t.Errorf("read the limit %+v, %v", new(stored["api"]).Limit(), err)
	}
}

func TestAPolicyAndItsLimitAreWrittenAsOne(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	term := lead(t, open(t, etcd.Addr))
	settings := manySettings(200)
	publish(t, term, 200, settings...)
	settings[0].Census.Agents = 1 // a change of one key puts the pairs after it out of step with a transaction's size
	for i := 1; i < len(settings); i++ {
		settings[i] = setting(settings[i].Policy.Name, 20)
	}
	publish(t, term, 200, settings...)
	policies, limits := get(t, etcd.Client(), wire.SettingsDir).Kvs, get(t, etcd.Client(), wire.LimitsDir).Kvs
	for i := 1; i < len(settings); i++ {
		if policies[i].ModRevision != limits[i].ModRevision {
			t.Fatalf("%s was written apart from %s", policies[i].Key, limits[i].Key)
		}
	}
}

func TestWhatVersion1StoredOpensWholeAndIsNotRewritten(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	fixture := func(name string) string {
		data, err := os.ReadFile("../../internal/wire/testdata/v1/" + name + ".json")
		testkit.Must(t, err)
		return strings.TrimSpace(string(data))
	}
	// A limit that is older than its setting is what a return to the last release leaves behind.
	etcd.Ctl("put", "/flyball/control/limits/checkout", `{"version":2,"rate":60,"burst":1}`)
	etcd.Ctl("put", "/flyball/control/settings/checkout", fixture("adaptive-setting"))
	etcd.Ctl("put", "/flyball/control/published", wire.Marker)
	etcd.Ctl("put", "/flyball/agents/old", fixture("report"))
	etcd.Ctl("put", "/flyball/agents/old/receipt", fixture("receipt"))
	store := open(t, etcd.Addr)
	agents, lost, err := store.ReadFleet(t.Context())
	if len(agents) != 1 || len(lost) != 0 || agents[0].Report.Loads["checkout"].Offered != 300 || agents[0].Receipt.Revision != 42 {
		t.Errorf("read %+v, %v, %v", agents, lost, err)
	}
	want, err := wire.Decode[wire.Setting]([]byte(fixture("adaptive-setting")))
	testkit.Must(t, err)
	if stored, err := store.Settings(t.Context()); !reflect.DeepEqual(stored["checkout"], want) {
		t.Fatalf("read %+v, %v", stored, err)
	}
	term := lead(t, store)
	wantWrites(t, etcd.Client(), func() { publish(t, term, 1, want) }, "control/limits/checkout")
}

func TestOneBusyPolicyRewritesNoOthersLoadOrGuard(t *testing.T) {
	t.Parallel()
	etcd := testserver.StartEtcd(t)
	client, store := etcd.Client(), open(t, etcd.Addr)
	fleet, m := followFleet(t, store), join(t, store, "one")
	loads, states := map[string]wire.Load{}, map[string]wire.Guard{}
	for i := range 1000 {
		loads[fmt.Sprint("p", i)] = wire.Load{Offered: 1}
	}
	for i := range wire.MaxGuards {
		states[fmt.Sprint("p", i)] = wire.Guard{State: "calm", Reason: "headroom"}
	}
	var followed etcdstore.Agent
	send := func() {
		m.Report(wire.Report{Loads: maps.Clone(loads)})
		m.Guards(wire.Guards{ByPolicy: maps.Clone(states)})
		has := func(agents []etcdstore.Agent) bool {
			return len(agents) == 1 && reflect.DeepEqual(agents[0].Report.Loads, loads) && maps.Equal(agents[0].Guards.ByPolicy, states)
		}
		testserver.Eventually(t, "a follower and a new reader to have the records", func() bool {
			agents, _ := fleet.Agents()
			listed, _, _ := store.ReadFleet(t.Context())
			if !has(agents) || !has(listed) {
				return false
			}
			followed = agents[0]
			return get(t, client, "agents/one/seen").Count == 1
		})
	}
	send()
	first := followed

	loads["p7"], states["p7"] = wire.Load{Offered: 50}, wire.Guard{State: "overloaded", Reason: "headroom"}
	wantWrites(t, client, send, "agents/one/guards/p7", "agents/one/loads/p7")
	if followed.RevisionOf("p8") != first.RevisionOf("p8") || followed.RevisionOf("p7") != m.revision.Load() || first.Report.Loads["p7"].Offered != 1 {
		t.Errorf("p7 is at revision %d and p8 at %d, or the first report was changed", followed.RevisionOf("p7"), followed.RevisionOf("p8"))
	}

	for i := range 300 { // more than one transaction holds
		loads[fmt.Sprint("p", i)] = wire.Load{Offered: 2}
	}
	send()
	etcd.Ctl("put", "/flyball/agents/one/loads/p999", `{"version":1,"loads":{"p999":{"offered":9}}}`)
	send()
	delete(loads, "p7")
	send()
	if parts := get(t, client, "agents/one/loads/").Count; parts != 0 {
		t.Errorf("%d parts outlived a whole report", parts)
	}
}
