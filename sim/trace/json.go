package trace

import (
	"context"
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

func looksLikeJSONLines(sample []string) bool {
	return slices.ContainsFunc(sample[:min(len(sample), 5)], func(line string) bool {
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

func (p *parser) jsonLines(in *lines, sample []string) error {
	p.summary.Format = "JSON lines"
	o, err := p.objectsLike(sample)
	if err != nil {
		return err
	}
	return p.each(in, o.parse)
}

// jsonValues reads an array of objects, or objects that each take several lines.
func (p *parser) jsonValues(ctx context.Context, r io.Reader, array bool) error {
	p.summary.Format, p.place = "JSON", "object"
	limited := &io.LimitedReader{R: r, N: maxLine}
	decoder := json.NewDecoder(limited)
	if array {
		if _, err := decoder.Token(); err != nil {
			return err
		}
	}
	var o *objects
	for p.line = 1; decoder.More(); p.line++ {
		var raw json.RawMessage
		err := errors.Join(decoder.Decode(&raw), ctx.Err())
		if err != nil && limited.N == 0 {
			err = fmt.Errorf("longer than %d MiB", maxLine>>20)
		}
		if err != nil {
			return p.bad(fatal{err})
		}
		if limited.N = maxLine; o == nil {
			if o, err = p.objectsLike([]string{string(raw)}); err != nil {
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
