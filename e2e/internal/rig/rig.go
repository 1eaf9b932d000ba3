// Package rig is what the live tests share: controllers as real processes, instances of a
// service, and ways to look at them.
package rig

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// Controller is a running `controller run`.
type Controller struct {
	*testserver.Process
	// Addr is the host:port of its API.
	Addr string
}

// StartController runs the built program, and returns once it is ready.
func StartController(t *testing.T, flags ...string) *Controller {
	t.Helper()
	addr := testserver.FreeAddr(t)
	args := append([]string{"run", "--web.listen-address", addr}, flags...)
	return &Controller{testserver.Start(t, testserver.Answers("http://"+addr+"/-/ready"), testserver.Program(t, "controller"), args...), addr}
}

// Status asks the controller's API.
func (c *Controller) Status() (status Status, err error) {
	response, err := get(c.Addr, "/api/v1/policies")
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}

// Scrape gives the first series of each counter and gauge.
func Scrape(t *testing.T, addr string) map[string]float64 {
	t.Helper()
	response, err := get(addr, "/metrics")
	testkit.Must(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	testkit.Must(t, err)
	values := map[string]float64{}
	for name, family := range families {
		first := family.GetMetric()[0]
		values[name] = first.GetCounter().GetValue() + first.GetGauge().GetValue()
	}
	return values
}

func get(addr, path string) (*http.Response, error) {
	return (&http.Client{Timeout: time.Minute}).Get("http://" + addr + path)
}
