package rivals

import (
	"fmt"
	"strings"
	"time"

	"github.com/flyball/flyball/sim"
)

// Thresholds is llm-d's shedding, for a service that is a sim.Model. It refuses while a server is at
// or over any threshold that is set. Unlike flyball, it reads the server's own gauges.
type Thresholds struct {
	// Waiting counts the requests that have yet to join the batch.
	Waiting int `json:"waiting,omitzero"`
	// Cache is a share of the KV cache.
	Cache    float64 `json:"cache,omitzero"`
	InFlight int     `json:"in_flight,omitzero"`
	// Refresh is how often the gauges are read. Zero reads them for each request.
	Refresh time.Duration `json:"-"`
}

// DefaultThresholds gives llm-d's two detectors as they ship: by the server's gauges, and by a count.
func DefaultThresholds() (gauges, count Thresholds) {
	return Thresholds{Waiting: 5, Cache: 0.8, Refresh: 50 * time.Millisecond}, Thresholds{InFlight: 100}
}

// ThresholdGrid lists the tunings to try. Their gauges are never stale, which no real gateway manages.
func ThresholdGrid() (grid []Thresholds) {
	for _, waiting := range []int{1, 2, 3, 4, 6, 9, 14} {
		for _, cache := range []float64{0.8, 0.9, 0.95, 0.98, 0} {
			grid = append(grid, Thresholds{Waiting: waiting, Cache: cache})
		}
	}
	for _, inFlight := range []int{8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512} {
		grid = append(grid, Thresholds{InFlight: inFlight})
	}
	return grid
}

func (t Thresholds) String() string {
	var parts []string
	if t.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting", t.Waiting))
	}
	if t.Cache > 0 {
		parts = append(parts, fmt.Sprintf("%v of the cache", t.Cache))
	}
	if t.InFlight > 0 {
		parts = append(parts, fmt.Sprintf("%d in flight", t.InFlight))
	}
	return strings.Join(parts, " or ")
}

// Start implements sim.Law.
func (t Thresholds) Start(w *sim.World) (sim.Limiter, error) {
	s := setup{world: w}
	return s.gates(func(instance int) gate { return &detector{Thresholds: t, world: w, instance: instance} }), nil
}

type detector struct {
	Thresholds
	world    *sim.World
	instance int

	saturated bool
	nextRead  time.Duration
}

func (d *detector) admit(inFlight int, now time.Duration) bool {
	if now >= d.nextRead {
		waiting, cache := d.world.ModelLoad(d.instance)
		d.saturated = d.Waiting > 0 && waiting >= d.Waiting || d.Cache > 0 && cache >= d.Cache
		d.nextRead = now + d.Refresh
	}
	return !d.saturated && (d.InFlight == 0 || inFlight < d.InFlight)
}

func (*detector) done(sample) {}

func (d *detector) ceiling() float64 { return float64(d.InFlight) }
