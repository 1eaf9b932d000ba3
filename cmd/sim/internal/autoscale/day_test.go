//go:build !race

// A day is millions of requests on one goroutine, which the race detector only makes twenty times slower.

package autoscale_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/flyball/flyball/cmd/sim/internal/autoscale"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/sim/trace"
)

func expectHalfTheRefusals(t *testing.T, load autoscale.Load) {
	testkit.Slow(t)
	t.Helper()
	c, err := autoscale.Compare(t.Context(), load, autoscale.Options{CPU: 0.7, StartUp: 2 * time.Minute, For: 24 * time.Hour, Peak: 20, Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v", c)
	if cpu, ours := c.CPU, c.Recommendation; ours.Offered != cpu.Offered || cpu.Refused == 0 ||
		2*ours.Refused > cpu.Refused || ours.ReplicaHours > 1.1*cpu.ReplicaHours {
		t.Error("want at most half the refusals, for at most 10% more replica-hours")
	}
}

func TestMadeUpDay(t *testing.T) { expectHalfTheRefusals(t, autoscale.Shop(1)) }

func TestWorldCupSemiFinal(t *testing.T) {
	folder := os.Getenv("FLYBALL_TRACES")
	if folder == "" {
		t.Skip("FLYBALL_TRACES is not set")
	}
	opened, err := trace.Open(t.Context(), filepath.Join(folder, "worldcup98-per-minute.csv"), trace.Options{To: "1998-07-08 00:00"})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	load, err := autoscale.FromTrace(opened)
	if err != nil {
		t.Fatal(err)
	}
	expectHalfTheRefusals(t, load)
}
