package trace_test

import (
	"strings"
	"testing"

	"github.com/flyball/flyball/sim"
	"github.com/flyball/flyball/sim/trace"
)

func TestTokensAreFoundByNameAndReplayed(t *testing.T) {
	const file = "time,prompt_tokens,reply\n2024-03-13T18:00:01.7Z,300,8\n2024-03-13T18:00:00.2Z,100,2\n"
	_, err := trace.Read(t.Context(), "chat", strings.NewReader(file), trace.Options{Tokens: true})
	if err == nil || !strings.Contains(err.Error(), "--trace.output") {
		t.Errorf("with no column of outputs: %v", err)
	}
	chat, err := trace.Read(t.Context(), "chat", strings.NewReader(file), trace.Options{Tokens: true, Output: "reply"})
	if err != nil {
		t.Fatal(err)
	}
	defer chat.Close()
	if got := chat.Summary.Prompt; got != (sim.Tokens{Mean: 200, Spread: 0.5}) {
		t.Errorf("prompts are %+v", got)
	}
	source, err := chat.Replay(0)(1)
	if err != nil {
		t.Fatal(err)
	}
	if a, err := source.Next(); err != nil || a.Prompt != 100 || a.Output != 2 {
		t.Errorf("the first is %+v: %v", a, err)
	}
}
