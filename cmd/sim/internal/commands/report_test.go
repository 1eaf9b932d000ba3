package commands_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/commands"
	"github.com/flyball/flyball/internal/testbrowser"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestReportOfAPrometheusTraceInBrowser(t *testing.T) {
	began := time.Now().UTC().Truncate(time.Hour).Add(-7 * time.Hour)
	prometheus := testserver.StartWithSamples(t, "prometheus2", []testserver.Series{{
		Name: "requests_total", First: began.Add(-time.Minute), Last: began.Add(6 * time.Hour), Every: 15 * time.Second,
		Value: func(at time.Time) float64 { // 10/s, and 60/s for ten minutes from the third hour
			seconds := at.Sub(began).Seconds()
			return 600 + 10*seconds + 50*min(max(seconds-3*3600, 0), 600)
		},
	}})
	dir := t.TempDir()
	args := []string{
		"run", "--prometheus.url=" + prometheus, "--trace.query=sum(rate(requests_total[1m]))", "--report=" + filepath.Join(dir, "index.html"),
		"--trace.from=" + began.Format(time.RFC3339), "--trace.to=" + began.Add(6*time.Hour).Format(time.RFC3339), "--service.capacity=40/s",
	}
	for i, limit := range []string{"adapt: {p99: 500ms}", "rate: 20/s", "rate: 35/s", "rate: 50/s", "concurrency: 6"} {
		path := filepath.Join(dir, "policy-"+string(rune('a'+i))+".yaml")
		testkit.Must(t, os.WriteFile(path, []byte("policies: [{name: api, "+limit+"}]"), 0o600))
		args = append(args, "--config.file="+path)
	}
	if code := commands.New().Run(t.Context(), args, t.Output(), t.Output()); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	pages := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer pages.Close()

	testbrowser.Each(t, func(_ *testing.T, b testbrowser.Tab) {
		b.Open(pages.URL)
		b.CheckLooks("report")
		b.Point(".wide .plot", 0, 0)
		b.AwaitReadout(began.Format("Jan 2 15:04:05") + " busiest second")
		b.Eval(`document.querySelector("figure:has(rect:not(.plot))").focus()`)
		b.Press("Home", "ArrowRight")
		b.AwaitReadout(began.Add(32*time.Second).Format("15:04:05") + " steady")
		b.Resize(360, 700)
		b.Touch(".narrow .plot", 0.515)
		b.AwaitReadout(began.Add(3*time.Hour).Format("15:") + "0")
		b.Await(`Math.abs(document.getElementById("chart-readout").innerText.match(/offered\s+(\S+)/)[1] - 60) < 5`) // arrivals are random
		b.Await(`(box => box.left >= 0 && box.right <= innerWidth)(document.getElementById("chart-readout").getBoundingClientRect())`)

		b.Eval(`document.querySelector(".scroll").scrollLeft = 999`)
		b.Await(`document.querySelector(".scroll").scrollLeft > 0 && document.querySelector("tbody th").getBoundingClientRect().left >= 0`)
	})
}

func TestReportOutlivesAReaderThatLeaves(t *testing.T) {
	dir := t.TempDir()
	scenario := "{version: 1, service: {workers: 1, work: [{mean: 1ms}]}, load: [{for: 2s, rate: 5/s}], policy: {name: a, rate: 1/s}}"
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(scenario), 0o600))
	reader, writer, err := os.Pipe()
	testkit.Must(t, err)
	defer writer.Close()
	testkit.Must(t, reader.Close())
	sim := exec.Command("sim", "run", "s.yaml", "--report=page.html") // TestMain puts it on PATH
	sim.Dir, sim.Stdout = dir, writer
	if err := sim.Run(); err == nil {
		t.Error("writing to a closed pipe succeeded")
	}
	_, err = os.Stat(filepath.Join(dir, "page.html"))
	testkit.Must(t, err)
}
