package llm

import "bytes"

// line is the place reached in a stream of server-sent events.
type line struct {
	field   word
	inValue bool // the field's colon has passed
	value   word // unless it is JSON
	isJSON  bool

	afterCR bool // so a line feed next ends no line
	name    word // of the event
}

func (a *Answer) readLines(p []byte) {
	for l := &a.line; len(p) > 0; {
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			l.afterCR = false
			a.readLine(p)
			return
		}
		if end > 0 || !l.afterCR || p[0] != '\n' {
			a.readLine(p[:end])
			a.endLine()
		}
		l.afterCR, p = p[end] == '\r', p[end+1:]
	}
}

// readLine takes the next part of the current line.
func (a *Answer) readLine(p []byte) {
	l := &a.line
	if !l.inValue {
		var name []byte
		name, p, l.inValue = bytes.Cut(p, []byte(":"))
		l.field.add(name)
	}
	if l.value.size == 0 && !l.isJSON {
		p = bytes.TrimLeft(p, " ")
		l.isJSON = len(p) > 0 && l.isData() && (p[0] == '{' || a.json.depth > 0) // JSON may go on over several lines
	}
	if l.isJSON {
		a.readJSON(p)
	} else {
		l.value.add(p)
	}
}

func (a *Answer) endLine() {
	l := &a.line
	name := l.name
	switch {
	case l.field.size == 0 && !l.inValue:
		a.endData()
		name = word{}
	case l.field.is("event"):
		name = l.value
	case l.isData() && l.value.is("[DONE]"):
		a.ended = true
	case l.isData():
		a.addOutput(l.value.size)
	}
	*l = line{name: name}
}

// isData reports whether the line has data that may be the model's. A stream may open with a byte order mark.
func (l *line) isData() bool { return l.field.is("data", "\ufeffdata") && !isHeartbeat(&l.name) }
