package llm

import "strconv"

const (
	// bytesPerToken is about what tokenizers achieve on English.
	bytesPerToken = 4
	// mostTokens is more than any call uses, and sums of it are still costs that a limiter accepts.
	mostTokens = 1e12
)

// word is the start of a name or value, and the size of all of it.
type word struct {
	start [48]byte // longer than any name that is looked for, so a cut word equals none
	size  int64
}

func (w *word) add(p []byte) {
	copy(w.start[len(w.kept()):], p)
	w.size += int64(len(p))
}

func (w *word) kept() []byte { return w.start[:min(w.size, int64(len(w.start)))] }

func (w *word) is(names ...string) bool {
	for _, name := range names {
		if string(w.kept()) == name {
			return true
		}
	}
	return false
}

// count is the word as a number of tokens, or zero if it is not one.
func (w *word) count() float64 {
	n, err := strconv.ParseFloat(string(w.kept()), 64)
	if err != nil || !(n > 0) {
		return 0
	}
	return min(n, mostTokens)
}

// item is what a scanner has just read.
type item int

const (
	nothing    item = iota // the input ran out
	key                    // of an object's member
	text                   // a string value, with its escapes left in
	literal                // a number, true, false or null
	endOfValue             // an outermost object has closed
	endOfList              // the array around the outermost objects has closed
)

// scanner reads JSON that arrives in pieces. It does not validate. An array around the outermost
// objects adds nothing to their depth, so they read the same as those of an event stream.
type scanner struct {
	depth int
	path  [3]word // the key at each of the first depths; empty in an array
	leaf  word    // the last key at any depth
	word  word    // the item that was just read, or is being read

	pending           item // what word will be, once a delimiter follows
	inString, escaped bool
}

// next reads up to the end of one item, and returns the rest of p.
func (s *scanner) next(p []byte) (item, []byte) {
	for len(p) > 0 {
		if s.inString {
			p = s.readString(p)
			continue
		}
		switch c := p[0]; c {
		case ' ', '\t', '\r', '\n':
		case '"':
			s.word.size, s.pending, s.inString = 0, text, true
		case ':':
			s.leaf, s.pending = s.word, nothing
			s.setKey(s.word)
			return key, p[1:]
		case '{', '[':
			if s.depth > 0 || c == '{' {
				s.depth++
				s.setKey(word{})
			}
		case ',', '}', ']':
			if value := s.pending; value != nothing {
				s.pending = nothing
				return value, p
			}
			if closed := s.close(c); closed != nothing {
				return closed, p[1:]
			}
		default:
			if s.pending != literal {
				s.word.size, s.pending = 0, literal
			}
			s.word.add(p[:1])
		}
		p = p[1:]
	}
	return nothing, nil
}

func (s *scanner) readString(p []byte) (rest []byte) {
	for i, c := range p {
		if c == '"' && !s.escaped {
			s.word.add(p[:i])
			s.inString = false
			return p[i+1:]
		}
		s.escaped = c == '\\' && !s.escaped
	}
	s.word.add(p)
	return nil
}

func (s *scanner) setKey(name word) {
	if s.depth >= 1 && s.depth <= len(s.path) {
		s.path[s.depth-1] = name
	}
}

func (s *scanner) close(delimiter byte) item {
	if delimiter == ',' {
		return nothing
	}
	if s.depth == 0 {
		return endOfList
	}
	s.depth--
	if s.depth == 0 {
		return endOfValue
	}
	return nothing
}
