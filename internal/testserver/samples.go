package testserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Series is one series of a metrics server's data.
type Series struct {
	// Name has the labels too, as in jobs{queue="a"}.
	Name        string
	First, Last time.Time
	Every       time.Duration
	Value       func(at time.Time) float64
}

// MetricsServers are the kinds that StartWithSamples starts.
func MetricsServers() []string { return []string{"prometheus2", "prometheus3", "victoria-metrics"} }

// StartWithSamples starts a real metrics server that holds these series, and returns the base of its API.
// Samples in the future come into view as if they were being scraped.
func StartWithSamples(t TB, kind string, all []Series) string {
	t.Helper()
	dir, addr := t.TempDir(), FreeAddr(t)
	url, data := "http://"+addr, filepath.Join(dir, "data")
	if kind == "victoria-metrics" {
		Start(t, Answers(url+"/health"), kind, "-storageDataPath", data, "-httpListenAddr", addr)
		text := formatSamples(all, time.Millisecond)
		response, err := http.Post(url+"/api/v1/import/prometheus", "text/plain", strings.NewReader(text))
		must(t, err)
		must(t, response.Body.Close())
		Eventually(t, "the samples", func() bool {
			return Answers(url+"/internal/force_flush")() && rowsStored(url) >= strings.Count(text, "\n")
		})
		return url
	}
	samples, config := filepath.Join(dir, "samples"), filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(samples, []byte(formatSamples(all, time.Second)+"# EOF\n"), 0o600))
	must(t, os.WriteFile(config, []byte("{}"), 0o600))
	if out, err := exec.Command(Find(t, "promtool"), "tsdb", "create-blocks-from", "openmetrics", samples, data).CombinedOutput(); err != nil {
		t.Fatalf("promtool: %v\n%s", err, out)
	}
	program := "prometheus"
	if kind == "prometheus3" {
		program = buildPrometheus3(t)
	}
	Start(t, Answers(url+"/-/ready"), program, "--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", addr)
	return url
}

func formatSamples(all []Series, unit time.Duration) string {
	var text strings.Builder
	for _, s := range all {
		for at := s.First.Truncate(time.Second); !at.After(s.Last); at = at.Add(s.Every) {
			fmt.Fprintf(&text, "%s %g %d\n", s.Name, s.Value(at), at.UnixNano()/int64(unit))
		}
	}
	return text.String()
}

// rowsStored counts the samples that a VictoriaMetrics can find.
func rowsStored(url string) int {
	response, err := http.Get(url + "/api/v1/export/csv?format=__timestamp__:unix_s&match[]={__name__!=%22%22}&end=9000000000")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	rows, _ := io.ReadAll(response.Body) // too few, and the caller asks again
	return bytes.Count(rows, []byte("\n"))
}

// buildPrometheus3 builds it from its Go module, since Debian has only version 2. `make test` does so beforehand.
func buildPrometheus3(t TB) string {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Root}}", "github.com/flyball/flyball/internal/testserver").Output()
	must(t, err)
	root := strings.TrimSpace(string(dir))
	if out, err := exec.Command("make", "-C", root, "prometheus3").CombinedOutput(); err != nil {
		t.Fatalf("building Prometheus 3: %v\n%s", err, out)
	}
	return filepath.Join(root, ".tools", "prometheus3")
}
