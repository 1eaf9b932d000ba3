package sidecar_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

func TestAgentsShareAQuotaThatCanBeInspectedAndReset(t *testing.T) {
	server := testserver.StartRedis(t, "requirepass hunter2")
	redis := []string{"--redis.url=" + server.URL, "--redis.password-file=" + testkit.File(t, "hunter2\n"), "--redis.timeout=10s"}
	args := append([]string{"--config.file=" + testkit.File(t, "policies: [{name: login, rate: 3/h, burst: 3, key: caller, scope: redis}]")}, redis...)
	agents := []*running{start(t, args...), start(t, args...)}
	check := func(i int) int {
		status, _, _ := call(t, agents[i%2].url+"/v1/check?policy=login&key=ann", "")
		return status
	}
	quota := func(words, want string) {
		t.Helper()
		var stdout, stderr testkit.Log
		exit := sidecar.New().Run(t.Context(), append(strings.Fields("quota "+words), redis...), &stdout, &stderr)
		if got := strings.Join(strings.Fields(stdout.String()), " "); exit != 0 || !strings.Contains(got, want) {
			t.Errorf("quota %s: exit %d, %q %s; want %q", words, exit, got, &stderr, want)
		}
	}
	for i, want := range []int{200, 200, 200, 429, 429} {
		if got := check(i); got != want {
			t.Errorf("request %d: %d, want %d", i, got, want)
		}
	}
	quota("inspect login ann", "token_bucket 0 3 ")
	quota("inspect login bob", "no record")
	quota("reset login", "no record")
	for _, action := range []string{"reset", "inspect"} {
		var out testkit.Log
		if exit := sidecar.New().Run(t.Context(), append([]string{"quota", action, "logn", "ann"}, redis...), &out, &out); exit != 1 || !out.Has("logn") {
			t.Errorf("quota %s of a mistyped policy: exit %d, %s", action, exit, &out)
		}
	}
	etcd := testserver.StartEtcd(t)
	etcd.Ctl("put", etcdstore.DefaultPrefix+wire.PublishedKey, wire.Marker)
	quota("reset login ann --why=goodwill --etcd.endpoints="+etcd.Addr, "whole again")
	if history := etcd.Ctl("get", "--prefix", etcdstore.DefaultPrefix+wire.HistoryDir); !strings.Contains(history, `"action":"reset","text":"Reset the quota of ***."`) || !strings.Contains(history, "goodwill") {
		t.Errorf("the history is %s", history)
	}
	quota("inspect login ann", "token_bucket 3 3 0s")
	testserver.Eventually(t, "the reset to be noticed", func() bool { return check(0) == 200 })
}

func TestRedisErrorsNeverShowThePassword(t *testing.T) {
	server := testserver.StartRedis(t, "requirepass right")
	for url, want := range map[string]int{
		"redis://:hunter2@" + server.Addr:                 1,
		"redis://:hunter2@" + testserver.FreeAddr(t):      1,
		"redis://:hun/ter2@" + server.Addr:                2,
		"redis://:hunter2%@" + server.Addr:                2,
		"http://:hunter2@" + server.Addr:                  2,
		"redis://" + server.Addr + "?hunter2=x":           2,
		"redis://:hunter2@" + server.Addr + "?cluster=no": 2,
	} {
		var out testkit.Log
		if exit := sidecar.New().Run(t.Context(), []string{"quota", "inspect", "p", "--redis.url=" + url}, &out, &out); exit != want || out.Has("ter2") {
			t.Errorf("%s: exit %d, want %d: %s", url, exit, want, &out)
		}
	}
	r := start(t, "--config.file="+testkit.File(t, policies), "--redis.url=redis://:hunter2@"+server.Addr)
	testserver.Eventually(t, "the cause to be logged", func() bool { return r.log.Has("WRONGPASS") })
	if r.log.Has("hunter2") {
		t.Error("the password was logged")
	}
}
