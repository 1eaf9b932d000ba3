package llm_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent/internal/llm"
)

func estimate(path, contentType, body string, read, pieceSize int) *llm.Prompt {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	p := llm.NewPrompt(r)
	for piece := range slices.Chunk([]byte(body[:min(read, len(body))]), pieceSize) {
		p.Add(piece)
	}
	return p
}

func TestPromptFindsTheBoundOnItsAnswer(t *testing.T) {
	for _, c := range []struct {
		path, body string
		want       float64
		stated     bool
	}{
		{"/", `{"messages":[{"content":"\"max_tokens\":1"}],"max_tokens":300}`, 300, true},
		{"/", `{"n":3,"max_completion_tokens":300}`, 900, true},
		{"/", `{"max_output_tokens": 300 }`, 300, true},
		{"/", `{"generationConfig":{"maxOutputTokens":300,"candidateCount":2}}`, 600, true},
		{"/", `{"max_tokens":null,"metadata":{"max_tokens":1}}`, llm.UsualAnswer, false},
		{"/", `{"max_tokens":-1}`, llm.UsualAnswer, false},
		{"/", `not JSON`, llm.UsualAnswer, false},
		{"/v1/embeddings", `{"input":"a"}`, 0, true},
		{"/v1beta/models/m:batchEmbedContents", `{}`, 0, true},
		{"/v1/models", ``, 0, true},
	} {
		if got, stated := estimate(c.path, jsonType, c.body, math.MaxInt, 5).Answer(); got != c.want || stated != c.stated {
			t.Errorf("%s %s: got %v, %v; want %v, %v", c.path, c.body, got, stated, c.want, c.stated)
		}
	}
}

func TestPromptCountsTextByItsSizeAndAttachmentsAlike(t *testing.T) {
	long := strings.Repeat("x", 400_000)
	for _, c := range []struct {
		contentType, body string
		want              float64
	}{
		{jsonType, `{"content":"` + long + `"}`, 100_000},
		{jsonType, `{"image_url":{"url":"` + long + `"}}`, 1024},
		{jsonType, `{"images":["` + long + `"]}`, 1024},
		{"multipart/form-data; boundary=b", long, 1024},
	} {
		for _, read := range []int{10_000, math.MaxInt} {
			if got := estimate("/", c.contentType, c.body, read, 999).Tokens(); got < c.want || got > c.want+10 {
				t.Errorf("%.20s, with %d bytes read: got %v, want about %v", c.body, read, got, c.want)
			}
		}
	}
}

func FuzzPrompt(f *testing.F) {
	f.Add(`{"n":1e308,"max_tokens":1e308,"data":"\\\""}`, uint8(2))
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		whole, pieces := estimate("/", jsonType, body, math.MaxInt, math.MaxInt), estimate("/", jsonType, body, math.MaxInt, int(size)+1)
		want, _ := whole.Answer()
		if got, _ := pieces.Answer(); got != want || !(got >= 0 && got < 1e15) {
			t.Errorf("an answer of %v in pieces, and %v whole", got, want)
		}
		if got := pieces.Tokens(); got != whole.Tokens() || got < 0 || got > float64(len(body)) {
			t.Errorf("a prompt of %v in pieces, and %v whole", got, whole.Tokens())
		}
	})
}
