package llm

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"strings"
)

// format is how an answer's body is laid out.
type format int

const (
	someJSON    format = iota // until its first byte tells which
	object                    // one JSON object, which is not a stream
	objects                   // an array of them, or one on each line
	eventStream               // server-sent events
	plain                     // all of it is the model's text
	binary                    // all of it is output, whose size says nothing of its tokens
)

// Answer reads the body of a response. It must be closed.
type Answer struct {
	format   format
	inflater *inflater // nil unless the body is compressed
	line     line      // of an event stream
	json     scanner
	event    event

	reported     usage
	unreported   float64 // the estimate of the output since the last report of it
	begun, ended bool
}

// NewAnswer takes the response's headers, and the content coding of the bytes that it will be given.
func NewAnswer(h http.Header, coding string) *Answer {
	a := &Answer{format: formatOf(mediaType(h))}
	switch coding := strings.ToLower(coding); {
	case coding == "" || coding == "identity":
	case isReadable(coding):
		a.inflater = newInflater(coding, a.read)
	default:
		a.format = plain
	}
	return a
}

// IsEventStream reports whether these are the headers of server-sent events.
func IsEventStream(h http.Header) bool { return formatOf(mediaType(h)) == eventStream }

func formatOf(mediaType string) format {
	switch {
	case mediaType == "text/event-stream":
		return eventStream
	case strings.HasSuffix(mediaType, "ndjson") || strings.HasSuffix(mediaType, "jsonl"):
		return objects
	case mediaType == "" || strings.HasSuffix(mediaType, "json"):
		return someJSON
	case strings.HasPrefix(mediaType, "text/"):
		return plain
	}
	return binary
}

// Add takes the next piece of the body.
func (a *Answer) Add(piece []byte) {
	if a.inflater != nil {
		a.inflater.add(piece)
	} else {
		a.read(piece)
	}
}

// Close counts what there is of an event that was cut short.
func (a *Answer) Close() {
	if a.inflater != nil {
		a.inflater.close()
	}
	a.endData()
}

// Begun reports whether a stream's content has begun. That of a single JSON object never does.
func (a *Answer) Begun() bool { return a.begun && a.format != object }

// Ended reports whether the answer has said that it is complete.
func (a *Answer) Ended() bool { return a.ended }

// Reported reports whether the server has given any usage.
func (a *Answer) Reported() bool { return a.reported != usage{} }

// Tokens is the call's usage as the server has reported it, plus an estimate of what the reports do
// not cover. It takes the estimate for the prompt.
func (a *Answer) Tokens(prompt float64) float64 {
	u := &a.reported
	return math.Ceil(cmp.Or(u.total, cmp.Or(u.prompt(), prompt)+u.output) + a.unreported)
}

func (a *Answer) read(p []byte) {
	if a.format == someJSON {
		p = bytes.TrimLeft(p, " \t\r\n") // some servers send these while they work
	}
	if len(p) == 0 {
		return
	}
	switch {
	case a.format != someJSON:
	case p[0] == '{':
		a.format = object
	case p[0] == '[':
		a.format = objects
	default:
		a.format = plain
	}
	switch a.format {
	case eventStream:
		a.readLines(p)
	case plain:
		a.begun = true
		a.unreported += float64(len(p)) / bytesPerToken
	case binary:
		a.begun = true
	default:
		a.readJSON(p)
	}
}

func (a *Answer) readJSON(p []byte) {
	for len(p) > 0 {
		var found item
		found, p = a.json.next(p)
		switch found {
		case endOfValue:
			a.endEvent()
		case endOfList:
			a.ended = a.ended || a.format == objects
		default:
			a.event.note(found, &a.json)
		}
	}
}

func (a *Answer) endEvent() {
	e := &a.event
	a.addOutput(e.output())
	a.reported.update(e.usage)
	if e.usage.coversOutput() {
		a.unreported = 0
	}
	a.ended = a.ended || a.format == object || e.isLast()
	*e = event{}
}

// addOutput counts an event's output, which is a token at the least.
func (a *Answer) addOutput(size int64) {
	if size > 0 {
		a.begun = true
		a.unreported += max(1, float64(size)/bytesPerToken)
	}
}

// endData ends any JSON that is still open.
func (a *Answer) endData() {
	if a.json.depth > 0 {
		if a.json.pending == text {
			a.event.noteText(&a.json)
		}
		a.endEvent()
	}
	a.json = scanner{}
}
