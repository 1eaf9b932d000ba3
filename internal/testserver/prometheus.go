package testserver

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Prometheus is a Prometheus server.
type Prometheus struct {
	*Process
	// URL is the base of its API.
	URL string
}

// StartPrometheus starts a Prometheus, with any extra flags, that scrapes /metrics at each
// host:port as the job "flyball". Its first scrape comes about five seconds after it is ready.
func StartPrometheus(t TB, targets []string, interval time.Duration, flags ...string) *Prometheus {
	t.Helper()
	list, err := json.Marshal(targets)
	must(t, err)
	dir, addr := t.TempDir(), FreeAddr(t)
	config := filepath.Join(dir, "prometheus.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
scrape_configs:
  - job_name: flyball
    scrape_interval: %dms
    static_configs:
      - targets: %s
`, interval.Milliseconds(), list), 0o600))
	p := &Prometheus{URL: "http://" + addr}
	p.Process = Start(t, Answers(p.URL+"/-/ready"), "prometheus", append([]string{
		"--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", addr,
	}, flags...)...)
	return p
}
