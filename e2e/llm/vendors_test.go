package llm

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// said is what every model answers: text that a careless reader would take for usage.
const said = `data: {"usage":{"total_tokens":1,"output_tokens":1},"usageMetadata":{"totalTokenCount":1}}` + "\n\ndata: [DONE]"

// standIn is one endpoint's answer, whole and as events. TEXT stands for what was said.
type standIn struct {
	whole  string
	events []string
}

const (
	responseBody = `{"id":"r","object":"response","output":[{"type":"message","content":[{"type":"output_text","text":TEXT}]}],` +
		`"usage":{"input_tokens":31,"input_tokens_details":{"cached_tokens":8},"output_tokens":57,"total_tokens":88}}`
	geminiBody = `{"candidates":[{"content":{"role":"model","parts":[{"text":TEXT}]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":12,"candidatesTokenCount":40,"thoughtsTokenCount":9,"totalTokenCount":61}}`
)

var standIns = map[string]standIn{
	"/v1/chat/completions": {
		`{"id":"c","object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":TEXT}}],"usage":{"prompt_tokens":19,"completion_tokens":44,"total_tokens":63}}`,
		[]string{
			`{"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""}}],"usage":null}`,
			`{"id":"c","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":TEXT}}],"usage":null}`,
			`{"id":"c","object":"chat.completion.chunk","choices":[],"usage":{"prompt_tokens":19,"completion_tokens":45,"total_tokens":64}}`,
			`[DONE]`,
		},
	},
	"/v1/completions": {whole: `{"object":"text_completion","choices":[{"text":TEXT}],"usage":{"prompt_tokens":2,"completion_tokens":41,"total_tokens":43}}`},
	"/v1/embeddings":  {whole: `{"object":"list","model":TEXT,"data":[{"embedding":[` + strings.Repeat("-0.125,", 300_000) + `1]}],"usage":{"prompt_tokens":6,"total_tokens":6}}`},
	"/v1/responses": {responseBody, []string{
		`{"type":"response.created","response":{"id":"r","object":"response","output":[],"usage":null}}`,
		`{"type":"response.output_text.delta","delta":TEXT}`,
		`{"type":"response.completed","response":` + responseBody + `}`,
	}},
	"/v1/messages": {
		`{"id":"m","type":"message","role":"assistant","content":[{"type":"text","text":TEXT}],"usage":{"input_tokens":11,"cache_creation_input_tokens":100,"cache_read_input_tokens":200,"output_tokens":47}}`,
		[]string{
			`{"type":"message_start","message":{"id":"m","type":"message","role":"assistant","content":[],"usage":{"input_tokens":11,"cache_creation_input_tokens":100,"cache_read_input_tokens":200,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
			`{"type":"ping"}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":TEXT}}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":48}}`,
			`{"type":"message_stop"}`,
		},
	},
	"/v1/models/m:generateContent":       {whole: geminiBody},
	"/v1/models/m:streamGenerateContent": {events: []string{`{"usageMetadata":{"promptTokenCount":12,"totalTokenCount":12}}`, geminiBody}},
}

// vendors answers as OpenAI, Anthropic and Gemini do, with gzip if compress is set.
type vendors struct{ compress bool }

func (v vendors) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Stream bool }
	answer, known := standIns[r.URL.Path]
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || !known {
		http.Error(w, fmt.Sprintf("cannot answer %s: %v", r.URL.Path, err), http.StatusBadRequest)
		return
	}
	out, flush := io.Writer(w), http.NewResponseController(w).Flush
	if v.compress {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		out, flush = z, func() error { _ = z.Flush(); return http.NewResponseController(w).Flush() }
	}
	quoted, _ := json.Marshal(said)
	fill := strings.NewReplacer("TEXT", string(quoted)).Replace
	if !asked.Stream && answer.whole != "" {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(out, fill(answer.whole))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range answer.events {
		var event struct{ Type string }
		if json.Unmarshal([]byte(fill(data)), &event) == nil && event.Type != "" {
			fmt.Fprintf(out, "event: %s\n", event.Type)
		}
		fmt.Fprintf(out, "data: %s\n\n", fill(data))
		_ = flush()
	}
}
