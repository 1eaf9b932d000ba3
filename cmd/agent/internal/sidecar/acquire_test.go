package sidecar_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestAcquireAndDone(t *testing.T) {
	a := startWithEnds(t)
	post := func(target string, status int, says string) (permit string) {
		t.Helper()
		got, _, body := call(t, a.url+"/v1/"+target, "{}")
		var answer struct{ Permit string }
		testkit.Must(t, json.Unmarshal([]byte(body), &answer))
		if got != status || !strings.Contains(body, says) {
			t.Errorf("%s: %d %s", target, got, body)
		}
		return answer.Permit
	}
	permit := post("acquire?policy=site&policy=tokens&key=ann&cost=10&hold=90", 200, `"admitted":true`)
	if refused := post("acquire?policy=tokens&policy=site&key=ann", 429, `"reason":"concurrency"`); refused != "" {
		t.Errorf("a refusal has the permit %s", refused)
	}
	post("done?cost=-1&permit="+permit, 400, "cost")
	post("done?cots=1&permit="+permit, 400, "cost")
	post("done", 400, "permit")
	post("acquire?policy=site&hold=1e9", 400, "hold")
	post("check?policy=site&hold=1", 400, "/v1/acquire")
	post("acquire?policy=model&size=-1", 400, "size")
	post("acquire?policy=model&size=big", 400, "size")
	post("check?policy=model&size=1", 400, "/v1/acquire")
	post("done?cost=30&permit="+permit, 200, `"known":true`)
	post("done?cost=90&permit="+permit, 200, `"known":false`)
	post("check?policy=tokens&key=ann", 200, `"remaining":69`)

	post("done?drop=true&permit="+post("acquire?policy=site", 200, ""), 200, "true")
	post("first-token?permit="+post("acquire?policy=model&size=2000", 200, ""), 200, "true")
	for series, want := range map[string]float64{
		siteInFlight: 0, siteTimed: 1, `first_token_seconds_count{policy="model"}`: 1, `in_flight_requests{policy="model"}`: 1,
	} {
		if got := a.metric(t, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
}

func TestPermitExamples(t *testing.T) {
	const dir = "../../../../examples/permits/"
	for program, file := range map[string]string{"python3": "client.py", "node": "client.mjs"} {
		t.Run(file, func(t *testing.T) {
			run := func(url, want string) {
				cmd := exec.CommandContext(t.Context(), testserver.Find(t, program), dir+file)
				cmd.Env = append(os.Environ(), "FLYBALL_URL="+url)
				if output, err := cmd.CombinedOutput(); err != nil || string(output) != want {
					t.Errorf("%v: got\n%swant\n%s", err, output, want)
				}
			}
			a := start(t, "--config.file="+dir+"flyball.yaml")
			// Each is admitted for 100 of the 1,000, and turns out to cost 400.
			run(a.url, "answered\nanswered\nanswered\nrefused: rate\n")
			if n := a.metric(t, `in_flight_requests{policy="answers"}`); n != 0 {
				t.Errorf("%v are in flight", n)
			}
			run("http://"+testserver.FreeAddr(t), strings.Repeat("answered\n", 4))
		})
	}
}
