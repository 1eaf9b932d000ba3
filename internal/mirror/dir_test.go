package mirror

import (
	"maps"
	"slices"
	"testing"

	"github.com/flyball/flyball/internal/wire"
)

func put(key, value string) Entry { return Entry{Key: key, Value: []byte(value), Revision: 1} }

func TestADirFollowsItsKeysAndRefusesEachBadValueOnce(t *testing.T) {
	type leaders = map[string]wire.Leader
	a, b, junk := put("d/a", `{"version":1,"id":"A"}`), put("d/b", `{"version":1,"id":"B"}`), put("d/a", "junk")
	var refused []string
	dir := Dir[wire.Leader]{Path: "d/", Refuse: func(key string, _ error) { refused = append(refused, key) }}
	for _, step := range []struct {
		what   string
		update Update
		want   leaders
	}{
		{"a listing", Update{Whole: true, Entries: []Entry{a, put("other/x", "junk")}}, leaders{"a": {ID: "A"}}},
		{"a new key and a bad value", Update{Entries: []Entry{b, junk}}, leaders{"a": {}, "b": {ID: "B"}}},
		{"a listing that lacks a key", Update{Whole: true, Entries: []Entry{junk}}, leaders{"a": {}}},
		{"a repair", Update{Entries: []Entry{a}}, leaders{"a": {ID: "A"}}},
		{"a deletion", Update{Entries: []Entry{{Key: "d/a", Deleted: true}}}, leaders{}},
	} {
		dir.Apply(step.update)
		if got := dir.All(); !maps.Equal(got, step.want) {
			t.Errorf("after %s: got %v, want %v", step.what, got, step.want)
		}
	}
	if !slices.Equal(refused, []string{"d/a"}) {
		t.Errorf("refused %v", refused)
	}
}

func TestAnEventCannotChooseItsPlaceInTheHistory(t *testing.T) {
	history := Dir[wire.Event]{Path: "h/"}
	history.Apply(Update{Entries: []Entry{
		{Key: "h/a", Revision: 9, Value: []byte(`{"version":1,"text":"second","revision":1}`)},
		{Key: "h/b", Revision: 7, Value: []byte(`{"version":1,"text":"first"}`)},
		put("h/c", "junk"),
	}})
	if got := Events(&history); !slices.Equal(got, []wire.Event{{Text: "first", Revision: 7}, {Text: "second", Revision: 9}}) {
		t.Errorf("got %+v", got)
	}
}
