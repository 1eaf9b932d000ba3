package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	maxDepth  = 4 // of the fields that can be named
	maxFields = 2000
	maxNested = 10_000 // brackets in one row, which bounds the depth of validation
)

// isJSON recognises an array of objects, or objects that each take several lines.
func isJSON(in *source) bool {
	return in.head[0] == '[' && strings.HasPrefix(strings.TrimSpace(in.head[1:]), "{") || in.head[0] == '{' && !isJSONLines(in)
}

// isJSONLines looks at several lines, since the first may be a banner or cut short.
func isJSONLines(in *source) bool {
	return slices.ContainsFunc(in.sample[:min(len(in.sample), 5)], func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "{") && validJSON(line)
	})
}

func validJSON(text string) bool {
	if len(text) > maxNested && strings.Count(text, "[")+strings.Count(text, "{") > maxNested {
		return json.Valid([]byte(text)) // slower, but it limits the depth
	}
	return gjson.Valid(text)
}

// objects reads rows from JSON objects.
type objects struct {
	*parser
	names, paths, cells []string
	used                []int
}

// objectsLike chooses columns among the fields of some sample rows.
func (p *parser) objectsLike(sample []string) (*objects, error) {
	o := &objects{parser: p}
	for _, text := range sample {
		if validJSON(text) {
			o.flatten(gjson.Parse(text), "", "", 1)
		}
	}
	p.numbers.pointIsDecimal = true
	if err := p.choose(o.names); err != nil {
		return nil, err
	}
	o.cells, o.used = make([]string, len(o.names)), p.columns.used()
	return o, nil
}

// flatten adds the name and the gjson path of each field that holds a single value.
func (o *objects) flatten(object gjson.Result, name, path string, depth int) {
	if !object.IsObject() || depth > maxDepth {
		return
	}
	object.ForEach(func(key, value gjson.Result) bool {
		name, path := name+key.Str, path+gjson.Escape(key.Str)
		if value.Type == gjson.JSON {
			o.flatten(value, name+".", path+".", depth+1)
		} else if !slices.Contains(o.names, name) {
			if o.likelyTime < 0 && value.Type == gjson.String && o.isTime(value.Str) {
				o.likelyTime = len(o.names)
			}
			o.names, o.paths = append(o.names, name), append(o.paths, path)
		}
		return len(o.names) < maxFields
	})
}

func (o *objects) parse(text string) error {
	if !validJSON(text) {
		return errors.New("not valid JSON")
	}
	for _, i := range o.used {
		if field := gjson.Get(text, o.paths[i]); field.Type == gjson.String {
			o.cells[i] = strings.TrimSpace(field.Str)
		} else {
			o.cells[i] = field.Raw
		}
	}
	return o.row(o.cells)
}

func (p *parser) readJSONLines(in *source) error {
	o, err := p.objectsLike(in.sample)
	if err != nil {
		return err
	}
	return p.each(in, o.parse)
}

func (p *parser) readJSON(in *source) error {
	p.place = "object"
	array, limited := in.head[0] == '[', &io.LimitedReader{R: in, N: maxLine}
	decoder := json.NewDecoder(limited)
	if array {
		_, _ = decoder.Token() // the bracket in the head; a failed read comes again
	}
	var o *objects
	for p.line = 1; decoder.More(); p.line++ {
		var raw json.RawMessage
		err := errors.Join(decoder.Decode(&raw), in.ctx.Err())
		if err != nil && limited.N == 0 {
			err = fmt.Errorf("longer than %d MiB", maxLine>>20)
		}
		if err != nil {
			return p.bad(fatal{err})
		}
		limited.N = maxLine
		if o == nil {
			o, err = p.objectsLike([]string{string(raw)})
			if err != nil {
				return err
			}
		}
		if err := p.bad(o.parse(string(raw))); err != nil {
			return err
		}
	}
	if array {
		if _, err := decoder.Token(); err != nil {
			return fmt.Errorf("the array is not closed: %w", err)
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return p.bad(fatal{errors.New("text after the end of the JSON")})
	}
	return nil
}
