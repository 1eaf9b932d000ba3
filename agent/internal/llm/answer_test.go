package llm_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/agent/internal/llm"
)

const (
	sse      = "text/event-stream; charset=utf-8"
	jsonType = "application/json"
	prompt   = 1000 // the estimate
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const (
	roleOnly     = `{"object":"chat.completion.chunk","choices":[{"delta":{"role":"assistant","content":""}}],"usage":null}`
	chatText     = `{"choices":[{"delta":{"content":"12345678"}}],"usage":null}`
	messageStart = `{"type":"message_start","message":{"type":"message","content":[],"usage":{"input_tokens":10,"cache_creation_input_tokens":20,"cache_read_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":20},"output_tokens":1}}}`
	blockStart   = `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`
	blockText    = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"12345678"}}`
	created      = `{"response":{"instructions":"be brief","tools":[{"name":"f"}],"metadata":{"usage":{"total_tokens":1}},"usage":null},"type":"response.created"}`
	responseText = `{"type":"response.output_text.delta","item_id":"msg_1","delta":"12345678"}`
	geminiText   = `{"candidates":[{"content":{"parts":[{"text":"12345678"}],"role":"model"}}],"usageMetadata":{"promptTokenCount":7,"totalTokenCount":7}}`
	ollamaText   = `{"model":"llama3.2","created_at":"2026-08-04T08:52:19.385406455-07:00","message":{"role":"assistant","content":"The"},"done":false}` + "\n"
	geminiLast   = `{"candidates":[{"content":{"parts":[{"text":"9"}]}}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3,"thoughtsTokenCount":5,"totalTokenCount":15}}`
)

type outcome struct {
	tokens       float64
	begun, ended bool
}

var answers = map[string]struct {
	contentType, body string
	want              outcome
}{
	"chat":                 {jsonType, `{"choices":[{"message":{"content":"hi"}}],"usage":{"prompt_tokens":3,"completion_tokens":4,"total_tokens":7,"prompt_tokens_details":{"input_tokens":99}}}`, outcome{7, false, true}},
	"usage first":          {jsonType, "\n " + `{"usage": {"total_tokens": 7.0}, "choices":[{"text":"a long answer"}]}`, outcome{7, false, true}},
	"embeddings":           {jsonType, `{"object":"list","data":[{"embedding":[0.1,-2e-3]}],"usage":{"prompt_tokens":5,"total_tokens":5}}`, outcome{5, false, true}},
	"no content type":      {"", `{"usage":{"input_tokens":3,"output_tokens":4}}`, outcome{7, false, true}},
	"usage of zero":        {jsonType, `{"choices":[{"text":"12345678"}],"usage":{"total_tokens":0,"prompt_tokens":-4}}`, outcome{prompt + 2, false, true}},
	"usage in a tool call": {jsonType, `{"usage":{"input_tokens":3,"output_tokens":4},"content":[{"input":{"usage":{"output_tokens":1}}}]}`, outcome{7, false, true}},
	"cut inside its text":  {jsonType, `{"choices":[{"message":{"content":"12345678`, outcome{prompt + 2, false, true}},

	"chat stream":        {sse, events(roleOnly, chatText, `{"choices":[],"usage":{"total_tokens":9}}`, "[DONE]"), outcome{9, true, true}},
	"chat, no usage":     {sse, events(roleOnly, chatText, chatText, "[DONE]"), outcome{prompt + 4, true, true}},
	"chat, still queued": {sse, ": hello\n\nevent: ping\ndata: 12:00\n\n" + events(`{"choices":[]}`, roleOnly), outcome{prompt, false, false}},
	"chat, tool call":    {sse, events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":""}}]}}]}`), outcome{prompt + 1, true, false}},
	"error event":        {sse, events(`{"type":"error","error":{"message":"overloaded"}}`), outcome{prompt, false, false}},

	"Anthropic stream":        {sse, events(messageStart, blockStart, blockText, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":15}}`, `{"type":"message_stop"}`), outcome{75, true, true}},
	"Anthropic, cut":          {sse, events(messageStart, blockStart, blockText, blockText), outcome{65, true, false}},
	"Anthropic, still queued": {sse, events(messageStart, blockStart, `{"type": "ping"}`), outcome{61, false, false}},

	"Responses stream":        {sse, events(created, responseText, `{"type":"response.completed","response":{"usage":{"input_tokens":3,"output_tokens":4,"total_tokens":7}}}`), outcome{7, true, true}},
	"Responses, cut":          {sse, events(created, responseText, `{"type":"response.output_text.done","text":"12345678"}`), outcome{prompt + 2, true, false}},
	"Responses, still queued": {sse, events(created), outcome{prompt, false, false}},

	"Gemini stream":     {sse, strings.ReplaceAll(events(geminiText, geminiLast), "\n", "\r\n"), outcome{15, true, false}},
	"Gemini array":      {jsonType, "[" + geminiText + "\n,\r\n" + geminiLast + "]", outcome{15, true, true}},
	"Gemini array, cut": {jsonType, "[" + geminiText + "," + geminiText, outcome{11, true, false}},

	"Ollama stream": {"application/x-ndjson", ollamaText + `{"response":"","done":true,"prompt_eval_count":26,"eval_count":4}`, outcome{30, true, false}},
	"Ollama, cut":   {"application/x-ndjson", ollamaText + ollamaText, outcome{prompt + 2, true, false}},
	"a picture":     {jsonType, `{"created":1,"data":[{"b64_json":"` + strings.Repeat("A", 400) + `"}]}`, outcome{prompt + 1, false, true}},

	"data on two lines":   {sse, "\ufeffdata:{\"usage\":\r\ndata: {\"total_tokens\":9}}\r\n\r\n", outcome{9, false, false}},
	"after a broken one":  {sse, events(`{"choices":[{"a":"`, `{"usage":{"total_tokens":9}}`), outcome{9, false, false}},
	"usage in a comment":  {sse, `: {"usage":{"total_tokens":1}}` + "\n\n", outcome{prompt, false, false}},
	"unknown events":      {sse, events(`{"token":"12345678"}`, "12345678"), outcome{prompt + 4, true, false}},
	"lines of JSON":       {"application/x-ndjson", `{"response":"12345678"}` + "\n", outcome{prompt + 2, true, false}},
	"text that is usage":  {"text/plain", `{"usage":{"total_tokens":1}}`, outcome{prompt + 7, true, false}},
	"sound has no tokens": {"audio/mpeg", "12345678", outcome{prompt, true, false}},
}

func read(contentType, coding string, body []byte, pieceSize int) outcome {
	a := llm.NewAnswer(http.Header{"Content-Type": {contentType}}, coding)
	for piece := range slices.Chunk(body, pieceSize) {
		a.Add(piece)
	}
	a.Close()
	return outcome{a.Tokens(prompt), a.Begun(), a.Ended()}
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

func newCompressor(coding string, to io.Writer) compressor {
	if coding == "gzip" {
		return gzip.NewWriter(to)
	}
	return zlib.NewWriter(to)
}

func TestAnswersAreReadHoweverTheyArrive(t *testing.T) {
	for name, c := range answers {
		for _, coding := range []string{"", "gzip", "deflate"} {
			body := bytes.NewBufferString(c.body)
			if coding != "" {
				body.Reset()
				z := newCompressor(coding, body)
				_, _ = io.WriteString(z, c.body)
				_ = z.Close()
			}
			for _, size := range []int{1, 7, math.MaxInt} {
				if got := read(c.contentType, coding, body.Bytes(), size); got != c.want {
					t.Errorf("%s, coding %q, in pieces of %d: got %+v, want %+v", name, coding, size, got, c.want)
				}
			}
		}
	}
}

func TestCompressedEventsAreSeenAsTheyAreFlushed(t *testing.T) {
	for _, coding := range []string{"gzip", "deflate"} {
		a := llm.NewAnswer(http.Header{"Content-Type": {sse}}, coding)
		var wire bytes.Buffer
		z := newCompressor(coding, &wire)
		for i, step := range []struct {
			data  string
			flush func() error
			want  outcome
		}{{roleOnly, z.Flush, outcome{prompt, false, false}}, {chatText, z.Flush, outcome{prompt + 2, true, false}}, {"[DONE]", z.Close, outcome{prompt + 2, true, true}}} {
			_, _ = io.WriteString(z, events(step.data))
			_ = step.flush()
			a.Add(wire.Next(wire.Len()))
			if got := (outcome{a.Tokens(prompt), a.Begun(), a.Ended()}); got != step.want {
				t.Errorf("%s, event %d: got %+v, want %+v", coding, i, got, step.want)
			}
		}
		a.Close()
	}
}

func TestAnAnswerOfAnySizeTakesNoMemory(t *testing.T) {
	a := llm.NewAnswer(http.Header{"Content-Type": {sse}}, "")
	event, long := []byte(events(chatText)), bytes.Repeat([]byte("x"), 1<<20)
	open, end := []byte(`data: {"choices":[{"text":"`), []byte(`"}],"usage":{"total_tokens":9}}`+"\n\n")
	allocs := testing.AllocsPerRun(3, func() {
		for _, piece := range [...][]byte{event, open, long, end} {
			a.Add(piece)
		}
	})
	if allocs > 1 || a.Tokens(prompt) != 9 { // the one is for reading the number
		t.Errorf("%v allocations and %v tokens, want at most 1 and 9", allocs, a.Tokens(prompt))
	}
}

func TestReadableEncodings(t *testing.T) {
	for accepted, want := range map[string]string{
		"": "", "gzip": "", "GZIP;q=0.5, deflate": "",
		"gzip, deflate, br, zstd": "gzip, deflate", "br;q=1, gzip ;q=0.1, *": "gzip ;q=0.1", "zstd": "identity",
	} {
		if got := strings.Join(llm.ReadableEncodings([]string{accepted}), ""); got != want {
			t.Errorf("%q: got %q, want %q", accepted, got, want)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for _, c := range answers {
		f.Add(c.body, uint8(3))
	}
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		for _, contentType := range []string{sse, jsonType} {
			whole := read(contentType, "", []byte(body), math.MaxInt)
			if got := read(contentType, "", []byte(body), int(size)+1); got != whole || !(got.tokens >= 0 && got.tokens < 1e15) {
				t.Errorf("%s: %+v in pieces, and %+v whole", contentType, got, whole)
			}
		}
		read(sse, "deflate", []byte("\x78\x9c"+body), int(size)+1) // must end

		quoted, _ := json.Marshal(body)
		said := `{"usage":{"total_tokens":9},"choices":[{"delta":{"content":` + string(quoted) + `}}]}`
		if got := read(sse, "", []byte(events(said)), int(size)+1); got.tokens != 9 || got.ended {
			t.Errorf("the model's own text changed the outcome to %+v", got)
		}
	})
}
