package bounds

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

// refusalBudget is the most that a reader may allocate in all, freed or not, before it refuses.
const refusalBudget = 256 << 20

func mustRefuse(t *testing.T, name string, read reader, path, cause string) {
	t.Run(name, func(t *testing.T) {
		allocated, err := measure(t, func() error { return read(path) })
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.300v, want %q", err, cause)
		}
		if allocated > refusalBudget {
			t.Errorf("allocated %d MiB", allocated>>20)
		}
	})
}

// hugeFile takes no room on disk.
func hugeFile(t *testing.T) string {
	path := testkit.File(t, "")
	if err := os.Truncate(path, 2<<30); err != nil {
		t.Fatal(err)
	}
	return path
}

// gzipBomb unpacks to head, and then a GiB of filler.
func gzipBomb(t *testing.T, head, filler string) string {
	member := func(text string) string {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(text)) // a Buffer cannot fail
		w.Close()
		return packed.String()
	}
	block := strings.Repeat(filler, max(1, 1<<20/len(filler)))
	return testkit.File(t, member(head)+strings.Repeat(member(block), 1<<30/len(block)))
}

func aliasBomb(list string) string {
	text := "x-0: &a0 {}\n"
	for i := range 12 {
		text += fmt.Sprintf("x-%d: &a%d {<<: [%s]}\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	return text + list + ": [*a12]"
}

func TestOversizedYAMLIsRefused(t *testing.T) {
	for list, read := range map[string]reader{"policies": readPolicies, "routes": readRoutes, "descriptors": readEnvoy, "load": readScenario} {
		mustRefuse(t, list+"/huge", read, hugeFile(t), "larger than 4 MiB")
		mustRefuse(t, list+"/aliases", read, testkit.File(t, aliasBomb(list)), "with aliases expanded")
		mustRefuse(t, list+"/nesting", read, testkit.File(t, list+": "+strings.Repeat("[", 1<<18)), "max depth")
	}
	for _, value := range []string{"a,", "-\n", "?\n", "a:\n"} {
		text := strings.Repeat(value, 4_000_000/len(value))
		if value == "a," {
			text = "{" + text + "}"
		}
		mustRefuse(t, "tiny values "+value, readPolicies, testkit.File(t, text), "more than 500000 values")
	}
	methods := "{policies: [], methods: [" + strings.Repeat("PUT, ", 50_000) + "GET]}"
	mustRefuse(t, "methods", readRoutes, testkit.File(t, "version: 1\nroutes: ["+methods+"]"), "at most 32 methods")
}

func TestOversizedTraceIsRefused(t *testing.T) {
	const (
		csv        = "time,key\n1700000000,a\n1700000001,"
		json       = `{"time":1700000000}`
		prometheus = `{"status":"success","data":{"resultType":"matrix","result":[`
	)
	mustRefuse(t, "huge", readTrace, hugeFile(t), "not text")
	mustRefuse(t, "endless line", readTrace, gzipBomb(t, csv, "a"), "longer than 4 MiB")
	mustRefuse(t, "endless cell", readTrace, gzipBomb(t, csv+`"`, strings.Repeat("a", 1<<20)+"\n"), "never closed")
	mustRefuse(t, "endless object", readTrace, gzipBomb(t, "["+json+`,{"a":"`, "a"), "longer than 4 MiB")
	mustRefuse(t, "endless answer", readTrace, gzipBomb(t, prometheus, "{},"), "64 MiB at most")
	mustRefuse(t, "nesting", readTrace, testkit.File(t, json+"\n"+strings.Repeat(`{"a":`, 500_000)), "not valid JSON")
	mustRefuse(t, "series", readTrace, testkit.File(t, prometheus+strings.Repeat("{},", 2_000_000)+"{}]}}"), "more than 100000 series")
}

func TestOversizedStateFileIsRefused(t *testing.T) {
	mustRefuse(t, "huge", stateReader(t), hugeFile(t), "larger than 64 MiB")
	mustRefuse(t, "nesting", stateReader(t), testkit.File(t, strings.Repeat("[", 1<<20)), "max depth")
}
