package strictyaml

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type decoder struct {
	mistakes []mistake
	lines    map[string]int
	// failed holds the fields that have a mistake, and tainted those with an unreadable value in or
	// under them. Both keep one slip from being reported again as its consequences.
	failed, tainted map[string]bool

	values, text int
}

type mistake struct {
	Problem
	line int
}

// place is where a value sits, and what its strict tag asks for.
type place struct {
	path                             string
	depth                            int
	positive, percent, lower, secret bool
}

func (at place) child(path string) place {
	return place{path: path, depth: at.depth + 1, secret: at.secret}
}

func (at place) quote(text string) string {
	if at.secret {
		return "the value"
	}
	return Quote(text)
}

func (d *decoder) stopped() bool {
	return len(d.mistakes) >= maxErrors || d.values > maxValues || d.text > maxText
}

func (d *decoder) report(line int, path, format string, args ...any) {
	if !d.stopped() {
		d.mistakes = append(d.mistakes, mistake{Problem{path, fmt.Sprintf(format, args...)}, line})
	}
}

// unreadable reports a value that could not be decoded.
func (d *decoder) unreadable(n *yaml.Node, path, format string, args ...any) {
	d.report(n.Line, path, format, args...)
	d.taint(path)
}

func (d *decoder) taint(path string) {
	d.failed[path] = true
	for ; path != ""; path = parent(path) {
		d.tainted[path] = true
	}
}

// visit follows an alias and charges for the node. It returns nil once a limit has been passed.
func (d *decoder) visit(n *yaml.Node, at place) *yaml.Node {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	switch {
	case d.stopped():
		return nil
	case at.depth > maxDepth:
		d.report(line, at.path, "nested more than %d deep, or an anchor contains itself", maxDepth)
		d.values = maxValues
	case d.values == maxValues || d.text+len(n.Value) > maxText:
		d.report(line, at.path, "with aliases expanded, the file has more than %d values or %d MiB of text", maxValues, maxText>>20)
	}
	d.values++
	d.text += len(n.Value)
	if d.stopped() {
		return nil
	}
	return n
}

func (d *decoder) value(n *yaml.Node, v reflect.Value, at place) {
	n = d.visit(n, at)
	if n == nil {
		return
	}
	if isNull(n) {
		d.unreadable(n, at.path, "has no value%s", emptyHint(v))
		return
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	want, fill := yaml.ScalarNode, d.scalar
	switch _, isText := v.Addr().Interface().(encoding.TextUnmarshaler); {
	case isText:
	case v.Kind() == reflect.Struct:
		want, fill = yaml.MappingNode, d.fields
	case v.Kind() == reflect.Map:
		want, fill = yaml.MappingNode, d.dictionary
	case v.Kind() == reflect.Slice:
		want, fill = yaml.SequenceNode, d.list
	}
	if n.Kind != want {
		d.unreadable(n, at.path, "expected %s, found %s", describe(want, v), describe(n.Kind, reflect.Value{}))
		return
	}
	fill(n, v, at)
	if checked, ok := v.Addr().Interface().(interface{ Validate() error }); ok && !d.stopped() {
		d.locate(at.path, checked.Validate())
	}
}

func emptyHint(v reflect.Value) string {
	if v.Kind() == reflect.Slice {
		return "; write [] for none"
	}
	return ""
}

func describe(kind yaml.Kind, v reflect.Value) string {
	switch {
	case kind == yaml.SequenceNode:
		return "a list"
	case kind == yaml.ScalarNode:
		return "a single value"
	case v.Kind() == reflect.Struct:
		names, _ := fieldsOf(v.Type())
		return "fields (" + strings.Join(names, ", ") + ")"
	}
	return "fields"
}

// locate reports what a Validate method found, each on the line of its field or the nearest around it.
func (d *decoder) locate(path string, err error) {
	var problems Problems
	problems.Nest(path, err)
	for _, p := range problems {
		known, line := d.tainted[p.Field], 0
		for outer := p.Field; outer != ""; outer = parent(outer) {
			known = known || d.failed[outer] && (outer == p.Field || d.tainted[outer])
			if line == 0 {
				line = d.lines[outer]
			}
		}
		if !known {
			d.report(max(line, d.lines[""]), p.Field, "%s", p.Message)
			d.failed[p.Field] = true
		}
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, at place) {
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i := 0; i < len(n.Content) && !d.stopped(); i++ {
		item := at.child(Index(at.path, i))
		d.lines[item.path] = n.Content[i].Line
		v.Grow(1)
		v.SetLen(i + 1)
		d.value(n.Content[i], v.Index(i), item)
	}
}

func (d *decoder) dictionary(n *yaml.Node, v reflect.Value, at place) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(n, at) {
		item, value := at.child(at.path+"["+Quote(e.name)+"]"), reflect.New(v.Type().Elem()).Elem()
		d.lines[item.path] = e.line
		d.value(e.value, value, item)
		v.SetMapIndex(reflect.ValueOf(e.name).Convert(v.Type().Key()), value)
	}
}

func (d *decoder) fields(n *yaml.Node, v reflect.Value, at place) {
	names, fields := fieldsOf(v.Type())
	for _, e := range d.entries(n, at) {
		i := slices.Index(names, e.name)
		if i < 0 {
			d.unknown(e, names, at)
			continue
		}
		field, tag := at.child(join(at.path, e.name)), fields[i].Tag.Get("strict")
		if strings.Contains(tag, "ignored") || strings.Contains(tag, "nullable") && isNull(e.value) {
			continue
		}
		field.positive, field.percent = strings.Contains(tag, "positive"), strings.Contains(tag, "percent")
		field.lower, field.secret = strings.Contains(tag, "lower"), at.secret || strings.Contains(tag, "secret")
		d.lines[field.path] = e.line
		d.value(e.value, v.FieldByIndex(fields[i].Index), field)
	}
	for i, f := range fields {
		if !strings.Contains(f.Tag.Get("strict"), "required") {
			continue
		}
		if path := join(at.path, names[i]); d.lines[path] == 0 && !d.failed[path] {
			d.unreadable(n, path, "is required%s", emptyHint(v.FieldByIndex(f.Index)))
		}
	}
}

func (d *decoder) unknown(e entry, names []string, at place) {
	if at.path == "" && strings.HasPrefix(e.name, "x-") {
		return
	}
	shown := " " + Quote(e.name)
	if meant := nearest(e.name, names); meant != "" {
		d.taint(join(at.path, meant))
	}
	if at.secret {
		shown = ""
	}
	d.report(e.line, at.path, "unknown field%s; %s", shown, Suggest(e.name, names...))
}

func fieldsOf(t reflect.Type) (names []string, fields []reflect.StructField) {
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			names, fields = append(names, name), append(fields, f)
		}
	}
	return names, fields
}

type entry struct {
	name  string
	line  int
	value *yaml.Node
}

// entries lists a mapping's fields: its own, then those that its merge key (<<) adds.
func (d *decoder) entries(n *yaml.Node, at place) (all []entry) {
	var merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key, line := d.visit(pair[0], at), pair[0].Line; {
		case key == nil:
			return nil
		case key.Kind != yaml.ScalarNode:
			d.report(line, at.path, "a field's name must be text")
		case seen[key.Value] != 0:
			d.report(line, at.path, "%s is given twice, first on line %d", at.quote(key.Value), seen[key.Value])
		case key.ShortTag() == "!!merge":
			seen[key.Value], merged = line, d.merge(pair[1], at.child(at.path))
		default:
			seen[key.Value], all = line, append(all, entry{key.Value, line, pair[1]})
		}
	}
	for _, e := range merged {
		if seen[e.name] == 0 {
			seen[e.name], all = e.line, append(all, e)
		}
	}
	return all
}

func (d *decoder) merge(n *yaml.Node, at place) (all []entry) {
	n = d.visit(n, at)
	switch {
	case n == nil:
	case n.Kind == yaml.MappingNode:
		return d.entries(n, at)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			all = append(all, d.merge(item, at.child(at.path))...)
		}
	default:
		d.unreadable(n, at.path, "<< needs fields to merge, such as *defaults")
	}
	return all
}
