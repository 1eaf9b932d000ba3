package commands

import (
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/internal/testkit"
)

func TestStatusSaysThatARefusedEditIsNotInForce(t *testing.T) {
	for _, refused := range []bool{false, true} {
		var out strings.Builder
		testkit.Must(t, printStatus(&out, loop.Status{Controller: true, FileRefused: refused}, time.Now()))
		if strings.Contains(out.String(), "POLICY FILE REFUSED") != refused {
			t.Errorf("with refused %v, the status is:\n%s", refused, &out)
		}
	}
}

func TestStatusSaysWhatTheGuardsAreDoing(t *testing.T) {
	guard := &loop.GuardStatus{
		States: map[string]int{"overloaded": 2, "calm": 1}, MinCap: 3, MaxCap: 40, MinBaseline: 0.04, MaxBaseline: 0.04,
		Groups: []loop.GuardGroup{
			{State: "overloaded", Reason: "neighbour", Text: "Held down.", Agents: 2},
			{State: "calm", Reason: "out_of_reach", Text: "Too slow.", Agents: 1},
		},
	}
	var out strings.Builder
	testkit.Must(t, printStatus(&out, loop.Status{Policies: []loop.PolicyStatus{{Name: "api", Guard: guard}}}, time.Now()))
	for _, want := range []string{
		"  2 overloaded, 1 calm  ",
		"api: Guard overloaded on 2 agents (neighbour). Held down.\n",
		"api: Guard calm on 1 agent (out_of_reach). Too slow.\n",
		"api: Guard's cap 3 to 40 in flight on each agent; baseline 40ms.\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestStatusNamesLostAgentsADownRedisAndAFileThatDiffers(t *testing.T) {
	var out strings.Builder
	testkit.Must(t, printStatus(&out, loop.Status{
		FileDiffers: []string{"standby"},
		Agents:      []loop.AgentStatus{{ID: "web-1", Current: true, RedisDown: true}, {ID: "web-2", Lost: true}},
	}, time.Now()))
	for _, want := range []string{"1 of 2 agents applied", "old limits: web-2\n", "REDIS IS DOWN for 1 agent", "the file of: standby."} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}
