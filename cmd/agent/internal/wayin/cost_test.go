package wayin

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/policy"
)

func TestAWayThatSeesNoAnswersWarnsOfACost(t *testing.T) {
	policies, err := policy.Parse("test", []byte("policies: [{name: p, rate: 9/s, cost: llm_tokens}]"))
	if err != nil {
		t.Fatal(err)
	}
	a, err := agent.New(t.Context(), agent.Config{Policies: policies, Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for _, sees := range []bool{false, true} {
		var log bytes.Buffer
		way := &Way{Log: slog.New(slog.NewTextHandler(&log, nil)), SeesAnswers: sees}
		way.Review(a.Limiter("p"))
		if warned := strings.Contains(log.String(), "cost"); warned == sees {
			t.Errorf("seeing answers %t, it logged %q", sees, &log)
		}
	}
}
