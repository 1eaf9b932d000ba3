package policyset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// FuzzMerge edits three files at random. Of each byte, four bits say which policies the file has, and one that it has a mistake.
func FuzzMerge(f *testing.F) {
	f.Add([]byte{1, 2, 4, 3, 2, 4, 16, 3, 5, 0, 17, 12, 15, 15, 15})
	f.Add([]byte{3, 3, 3, 2, 1, 31, 0, 0, 19, 8, 0, 0})
	f.Fuzz(func(t *testing.T, edits []byte) {
		var before []Owned
		for round := range slices.Chunk(edits, 3) {
			var files []File
			var texts string
			for i, bits := range round {
				name, text := fmt.Sprint(i, ".yaml"), fileOf(bits)
				files, texts = append(files, Parse(name, name, []byte(text))), texts+text
			}
			set, inForce := Merge(files, before), map[string]bool{}
			for _, o := range set.Policies {
				if inForce[o.Policy.Name] {
					t.Fatalf("%s is in force twice", o.Policy.Name)
				}
				inForce[o.Policy.Name] = true
			}
			for _, o := range before {
				if name := o.Policy.Name; strings.Contains(texts, name) && !inForce[name] {
					t.Fatalf("%s is still written, and was dropped", name)
				}
			}
			before = set.Policies
		}
	})
}

func fileOf(bits byte) string {
	text := "policies: ["
	for i := range 4 {
		if bits&(1<<i) != 0 {
			text += fmt.Sprintf("{name: p%d, rate: 1/s},", i)
		}
	}
	if bits&16 != 0 {
		return text
	}
	return text + "]"
}
