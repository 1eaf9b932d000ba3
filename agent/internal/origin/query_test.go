package origin

import (
	"net/url"
	"testing"
)

func TestQuery(t *testing.T) {
	for raw, want := range map[string]string{
		"k=ann":           "ann",
		"%6b=%61n+n":      "an n",
		"ids=1;2;3&k=ann": "ann",
		"q=100%&k=ann":    "ann",
		"k=100%":          "100%",
		"k=%zz%41":        "%zzA",
		"k=decoy&k=ann%":  "",
		"k=decoy&x=;k=an": "",
		"k=ann;decoy":     "",
		"x=1;k=ann":       "",
	} {
		if got := Query(raw, "k"); got != want {
			t.Errorf("%s: got %q, want %q", raw, got, want)
		}
	}
}

func FuzzQueryAgreesWithNetURL(f *testing.F) {
	f.Add("a=%20&k=b+c%2f&&k=b+c/")
	f.Fuzz(func(t *testing.T, raw string) {
		got := Query(raw, "k")
		if values, err := url.ParseQuery(raw); err == nil && got != Sole(values["k"]) {
			t.Errorf("got %q from %q", got, values["k"])
		}
	})
}
