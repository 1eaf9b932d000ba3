package keyid_test

import (
	"fmt"
	"testing"

	"github.com/flyball/flyball/internal/keyid"
)

func TestAMapFindsItsKeysAndHashesFewOthers(t *testing.T) {
	const held, others = 1000, 100_000
	for _, form := range []string{"%d", "10.0.%d", "sk_live_0123456789abcdef%08d", "%08d_0123456789abcdef"} {
		values := map[keyid.ID]int{}
		for i := range held {
			values[keyid.Of("api", fmt.Sprintf(form, i))] = i
		}
		m, hashed := keyid.NewMap("api", values), 0
		for i := range held + others {
			key := fmt.Sprintf(form, i)
			if got, ok := m.Get(key); ok != (i < held) || ok && got != i {
				t.Fatalf("%s gave %d, %v", key, got, ok)
			}
			if i >= held && m.MayHave(key) {
				hashed++
			}
		}
		// A perfect tag of 16 bits would pass 1.5%.
		if hashed > others/50 {
			t.Errorf("%s: %d of %d other keys needed the SHA-256", form, hashed, others)
		}
		key := fmt.Sprintf(form, 7)
		if n := testing.AllocsPerRun(10, func() { m.Get(key) }); n > 0 {
			t.Errorf("%s: %v allocations", form, n)
		}
	}
	if keyid.Of("a", "bc") == keyid.Of("ab", "c") || keyid.Of("a", "k") == keyid.Of("b", "k") {
		t.Error("two policies share an ID")
	}
}

func FuzzID(f *testing.F) {
	f.Add(keyid.Of("api", "ann").String())
	f.Add("abc")
	f.Fuzz(func(t *testing.T, text string) {
		var id, again keyid.ID
		if id.UnmarshalText([]byte(text)) == nil && (again.UnmarshalText([]byte(id.String())) != nil || again != id) {
			t.Errorf("%q does not come back", text)
		}
	})
}
