package bounds

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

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

func TestOversizedYAMLIsRefused(t *testing.T) {
	testkit.MustRefuseOversizedYAML(t, "policies", readPolicies)
	testkit.MustRefuseOversizedYAML(t, "load", readScenario)
	for _, value := range []string{"a,", "-\n", "?\n", "a:\n"} {
		text := strings.Repeat(value, 4_000_000/len(value))
		if value == "a," {
			text = "{" + text + "}"
		}
		testkit.MustRefuse(t, "tiny values "+value, readPolicies, testkit.File(t, text), "more than 500000 values")
	}
}

func TestOversizedTraceIsRefused(t *testing.T) {
	const (
		csv        = "time,key\n1700000000,a\n1700000001,"
		json       = `{"time":1700000000}`
		prometheus = `{"status":"success","data":{"resultType":"matrix","result":[`
	)
	testkit.MustRefuse(t, "huge", readTrace, testkit.HugeFile(t), "not text")
	testkit.MustRefuse(t, "endless line", readTrace, gzipBomb(t, csv, "a"), "longer than 4 MiB")
	testkit.MustRefuse(t, "endless cell", readTrace, gzipBomb(t, csv+`"`, strings.Repeat("a", 1<<20)+"\n"), "never closed")
	testkit.MustRefuse(t, "endless object", readTrace, gzipBomb(t, "["+json+`,{"a":"`, "a"), "longer than 4 MiB")
	testkit.MustRefuse(t, "endless answer", readTrace, gzipBomb(t, prometheus, "{},"), "64 MiB at most")
	testkit.MustRefuse(t, "nesting", readTrace, testkit.File(t, json+"\n"+strings.Repeat(`{"a":`, 500_000)), "not valid JSON")
	testkit.MustRefuse(t, "series", readTrace, testkit.File(t, prometheus+strings.Repeat("{},", 2_000_000)+"{}]}}"), "more than 100000 series")
}

func TestOversizedStateFileIsRefused(t *testing.T) {
	testkit.MustRefuse(t, "huge", stateReader(t), testkit.HugeFile(t), "larger than 64 MiB")
	testkit.MustRefuse(t, "nesting", stateReader(t), testkit.File(t, strings.Repeat("[", 1<<20)), "max depth")
}
