package llm

import (
	"math"
	"net/http"
	"strings"
)

const (
	// UsualAnswer is the tokens expected of an answer whose request sets no bound. Most answers are shorter.
	UsualAnswer = 1024
	// mediaBytes is the most that an attachment counts for. Models charge about a thousand tokens for
	// a picture, however large its file.
	mediaBytes = 1024 * bytesPerToken
)

// Prompt estimates a request's tokens from as much of its body as it has been written.
type Prompt struct {
	call     Call
	length   int64 // as declared, or -1
	isMedia  bool  // the whole body is an attachment
	answered bool  // with tokens, as embeddings are not

	json             scanner
	read, media      int64 // media is the part of read that does not count
	longest, choices float64
}

// NewPrompt reads only r's path and headers.
func NewPrompt(r *http.Request) *Prompt {
	kind, _, _ := strings.Cut(mediaType(r.Header), "/")
	return &Prompt{
		call:     callOf(r),
		length:   r.ContentLength,
		isMedia:  kind == "multipart" || kind == "audio" || kind == "image",
		answered: r.ContentLength != 0 && !strings.HasSuffix(r.URL.Path, "/embeddings") && !strings.Contains(r.URL.Path, "mbedContent"),
	}
}

// Add takes the next piece of the body.
func (p *Prompt) Add(piece []byte) {
	p.read += int64(len(piece))
	for s := &p.json; len(piece) > 0 && !p.isMedia; {
		var found item
		found, piece = s.next(piece)
		switch {
		case found == text:
			p.media += p.mediaExcess()
		case found == literal && (s.depth == 1 || s.depth == 2 && s.path[0].is("generationConfig", "generation_config")):
			p.setting(&s.leaf, &s.word)
		}
	}
}

func (p *Prompt) setting(name, value *word) {
	switch string(name.kept()) {
	case "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens":
		p.longest = max(p.longest, value.count())
	case "n", "candidateCount", "candidate_count":
		p.choices = value.count()
	case "background":
		if value.is("true") {
			p.call = Background
		}
	}
}

// mediaExcess is how much of the current string does not count, because it is an attachment.
func (p *Prompt) mediaExcess() int64 {
	if !p.json.leaf.is("data", "url", "image_url", "file_data", "images") {
		return 0
	}
	return max(0, p.json.word.size-mediaBytes)
}

// Call is what the request wants, as far as has been read.
func (p *Prompt) Call() Call { return p.call }

// Tokens estimates the prompt alone. What is yet to be read is taken for more of the same.
func (p *Prompt) Tokens() float64 {
	size := max(p.read, p.length) - p.media
	switch {
	case p.isMedia:
		size = min(size, mediaBytes)
	case p.json.inString && p.mediaExcess() > 0:
		size = p.read - p.media - p.mediaExcess()
	}
	return math.Ceil(float64(size) / bytesPerToken)
}

// Answer is the most tokens that the request allows its answer or, if it has not said, a guess.
func (p *Prompt) Answer() (tokens float64, stated bool) {
	switch {
	case !p.answered:
		return 0, true
	case p.longest == 0:
		return min(UsualAnswer*max(1, p.choices), mostTokens), false
	}
	return min(p.longest*max(1, p.choices), mostTokens), true
}

func mediaType(h http.Header) string {
	name, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}
