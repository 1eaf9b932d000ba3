package sidecar_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/loadgen"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
	"github.com/flyball/flyball/store/etcdstore"
)

// The rate is too high to matter, so without the guard 1,200 requests would pile up in the service.
func TestProxyGuardsAnOverloadedService(t *testing.T) {
	testkit.Slow(t)
	const capacity, target = 100, 500 * time.Millisecond
	pool := loadgen.NewPool(4, 40*time.Millisecond)
	var inside, crowded atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if inside.Add(1) > capacity {
			crowded.Add(1)
		}
		defer inside.Add(-1)
		pool.ServeHTTP(w, r)
	}))
	defer service.Close()
	front := testserver.FreeAddr(t)
	r := start(t, "--config.file="+testkit.File(t, "policies: [{name: p, rate: 100000/s, adapt: {p99: 500ms}}]"),
		"--proxy.listen-address="+front, "--proxy.upstream="+service.URL, "--proxy.policy=p")
	load := loadgen.NewLoad(1)
	defer load.Close()
	load.Offer(t.Context(), []string{front}, 3*capacity, 3*time.Second)
	crowded.Store(0)
	from := time.Now()
	load.Offer(t.Context(), []string{front}, 3*capacity, 3*time.Second)
	got := load.Between(from, time.Now(), target)
	t.Logf("%+v", got)
	if crowded.Load() > 0 || got.Admitted < capacity/2 {
		t.Errorf("%d requests met over a second's queue, and %.0f/s were served", crowded.Load(), got.Admitted)
	}
	if _, _, metrics := call(t, r.url+"/metrics", ""); got.Refused == 0 || strings.Contains(metrics, `refused_total{policy="p",reason="overload"} 0`) {
		t.Error("the guard refused nothing")
	}
}

func TestFollowsALiveEtcd(t *testing.T) {
	etcd := testserver.StartEtcd(t)
	store, err := etcdstore.New(etcdstore.Config{Endpoints: []string{etcd.Addr}})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	front := testserver.FreeAddr(t)
	r := start(t, "--etcd.endpoints="+etcd.Addr, "--proxy.listen-address="+front, "--proxy.upstream=http://"+startService(t), "--proxy.policy=p")
	allGive := func(what string, want int) {
		t.Helper()
		for _, v := range []visit{{url: "http://" + front}, {url: r.url + "/v1/check?policy=p"}, asks(r, "caddy?policy=p", "192.0.2.1")} {
			testserver.Eventually(t, what+" at "+v.url, func() bool {
				status, _, _ := v.send(t)
				return status == want
			})
		}
	}
	visit{url: "http://" + front}.expect(t, 200)
	visit{url: r.url + "/v1/check?policy=p"}.expect(t, 404)

	closed := policy.Policy{Name: "p", Rate: policy.Rate{Period: time.Second}}
	setting, err := wire.Encode(wire.Start(closed))
	if err != nil {
		t.Fatal(err)
	}
	etcd.Ctl("put", "/flyball/control/settings/p", string(setting))
	allGive("the new policy refuses", 429)
	testserver.Eventually(t, "the agent reports", func() bool { return strings.Contains(etcd.Ctl("get", "--prefix", "/flyball/agents/"), `"p"`) })

	etcd.Stop()
	allGive("the policy outlasts etcd", 429)
	etcd.Restart()
	pin := wire.Override{Pin: policy.Rate{Count: 100, Period: time.Second}, Expires: time.Now().Add(time.Hour)}
	testserver.Eventually(t, "etcd takes a pin", func() bool {
		_, err := store.Apply(t.Context(), etcdstore.Change{Policy: "p", Override: pin})
		return err == nil
	})
	allGive("the pin admits", 200)
}
