//go:build !race

package suite

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim/trace"
)

// holdStreams fails unless flyball meets every target, loses less than llm-d's defaults, and leaves healthy load alone.
func holdStreams(t *testing.T, chat Chat) {
	t.Helper()
	report, err := CompareStreams(t.Context(), []Chat{chat}, Servers(3, 1), 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	c := report.Chats[0]
	ours, defaults := c.Laws[0], c.Laws[2]
	var table strings.Builder
	if err := report.WriteTable(&table); err != nil {
		t.Fatal(err)
	}
	if ours.Missed() > 0 || ours.Lost() > 0.03 || ours.Lost() > defaults.Lost() || slices.Max(c.HealthyRefused) > 0.005 {
		t.Error(table.String())
	}
}

func TestFirstTokenHoldsOnMadeUpChat(t *testing.T) {
	testkit.Slow(t)
	holdStreams(t, MadeUpChat())
}

func TestFirstTokenHoldsOnPublicTraces(t *testing.T) {
	folder := os.Getenv("FLYBALL_TRACES")
	if folder == "" {
		t.Skip("FLYBALL_TRACES is not set")
	}
	for _, name := range []string{"azure-llm-2023-conv.csv", "mooncake-conversation.jsonl"} {
		recorded, err := trace.Open(t.Context(), filepath.Join(folder, name), trace.Options{Tokens: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = recorded.Close() })
		chat, err := ReadChat(name, recorded)
		if err != nil {
			t.Fatal(err)
		}
		holdStreams(t, chat)
	}
}
