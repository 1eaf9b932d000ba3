package llm

import (
	"bytes"
	"cmp"
)

// usage is the counts that a server has reported. Zero is a count not given.
type usage struct{ input, cacheWritten, cacheRead, output, total float64 }

// field is where the count with this name goes, or nil.
func (u *usage) field(name *word) *float64 {
	switch string(name.kept()) {
	case "prompt_tokens", "input_tokens", "promptTokenCount", "prompt_eval_count":
		return &u.input
	case "cache_creation_input_tokens": // Anthropic's input_tokens leaves these two out
		return &u.cacheWritten
	case "cache_read_input_tokens":
		return &u.cacheRead
	case "completion_tokens", "output_tokens", "candidatesTokenCount", "eval_count":
		return &u.output
	case "total_tokens", "totalTokenCount":
		return &u.total
	}
	return nil
}

// update takes in a later report. Counts are cumulative, and a report may leave some out.
func (u *usage) update(later usage) {
	*u = usage{
		cmp.Or(later.input, u.input), cmp.Or(later.cacheWritten, u.cacheWritten), cmp.Or(later.cacheRead, u.cacheRead),
		cmp.Or(later.output, u.output), cmp.Or(later.total, u.total),
	}
}

func (u *usage) prompt() float64 { return u.input + u.cacheWritten + u.cacheRead }

func (u *usage) coversOutput() bool { return u.output > 0 || u.total > u.prompt() }

// event is what has been found in one outermost JSON object: an event of a stream, or a whole answer.
type event struct {
	usage usage
	kind  word // its field "type"
	// familiar says that it has a field of one of the known formats.
	familiar bool
	// content is the bytes in the fields where those formats put the model's output, and texts in
	// every field that could hold it.
	content, texts int64
}

func (e *event) note(found item, s *scanner) {
	switch {
	case found == key && s.depth == 1:
		e.familiar = e.familiar || s.leaf.is("object", "choices", "candidates", "usage", "usageMetadata", "promptFeedback", "error")
	case found == text && s.depth == 1 && s.leaf.is("type"):
		e.kind = s.word
	case found == text:
		e.noteText(s)
	case found == literal && inUsage(s):
		if count := e.usage.field(&s.leaf); count != nil {
			*count = s.word.count()
		}
	}
}

func (e *event) noteText(s *scanner) {
	size := s.word.size
	switch string(s.leaf.kept()) {
	case "id", "model", "created_at", "role": // repeated beside each token
		return
	case "data", "b64_json": // a picture or sound, whose size says little of its tokens
		size = min(size, 1)
		e.content += size
	case "content", "text", "delta", "refusal", "transcript",
		"reasoning", "reasoning_content", "thinking",
		"name", "arguments", "partial_json": // of a call to a tool
		e.content += size
	}
	e.texts += size
}

func inUsage(s *scanner) bool {
	return s.depth == 1 && s.leaf.is("prompt_eval_count", "eval_count") || // Ollama's
		s.depth == 2 && s.path[0].is("usage", "usageMetadata") ||
		s.depth == 3 && s.path[0].is("message", "response") && s.path[1].is("usage", "usageMetadata")
}

// output is the bytes of the model's output in the event. In an unknown format, every event is output.
func (e *event) output() int64 {
	kind := e.kind.kept()
	switch {
	case bytes.HasPrefix(kind, []byte("response.")) && !bytes.HasSuffix(kind, []byte(".delta")):
		return 0 // these repeat the request, or what deltas have carried
	case e.familiar, isHeartbeat(&e.kind), bytes.HasPrefix(kind, []byte("response.")),
		bytes.HasPrefix(kind, []byte("message_")), bytes.HasPrefix(kind, []byte("content_block_")):
		return e.content
	}
	return max(1, e.texts)
}

func (e *event) isLast() bool {
	return e.kind.is("message_stop", "response.completed", "response.incomplete", "response.failed")
}

func isHeartbeat(kind *word) bool { return kind.is("ping", "keepalive", "keep-alive", "heartbeat") }
