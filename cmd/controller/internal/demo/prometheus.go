package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const prometheusConfig = `scrape_configs:
  - job_name: demo
    scrape_interval: 1s
    static_configs:
      - targets: ["%s"]
`

// childPrometheus is a Prometheus that the demo has started.
type childPrometheus struct {
	url    string
	cmd    *exec.Cmd
	exited chan struct{}
}

func startPrometheus(ctx context.Context, program, dir string, targets []string) (*childPrometheus, error) {
	config := filepath.Join(dir, "prometheus.yml")
	if err := os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, strings.Join(targets, `", "`)), 0o600); err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := free.Addr().String()
	_ = free.Close()
	p := &childPrometheus{url: "http://" + addr, exited: make(chan struct{})}
	p.cmd = exec.Command(program, "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "prometheus"), "--web.listen-address", addr)
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // it ends by being killed
		close(p.exited)
	}()
	if err := p.awaitReady(ctx); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *childPrometheus) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/-/ready", nil)
	if err != nil {
		return err
	}
	request.Close = true
	for {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-p.exited:
			return errors.New(p.cmd.ProcessState.String())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stop need not be gentle, as the data is about to be deleted.
func (p *childPrometheus) stop() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
