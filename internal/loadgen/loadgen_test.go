package loadgen

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestPoolServesAtItsCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const requests = 2000
		pool := NewPool(4, 40*time.Millisecond)
		for _, workers := range []int{4, 2, 4} {
			pool.SetWorkers(workers)
			began := time.Now()
			var all sync.WaitGroup
			for range requests {
				all.Go(func() { pool.ServeHTTP(nil, new(http.Request)) })
			}
			all.Wait()
			if got, want := requests/time.Since(began).Seconds(), 25*float64(workers); math.Abs(got/want-1) > 0.05 {
				t.Errorf("%d workers served %.1f/s, want %g/s", workers, got, want)
			}
		}
	})
}

func TestLoadDoesNotWaitForAnswers(t *testing.T) {
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer server.Close()
	load, from := NewLoad(1), time.Now()
	load.Offer(t.Context(), []string{strings.TrimPrefix(server.URL, "http://")}, 1000, 100*time.Millisecond)
	close(release)
	load.Close()
	to := time.Now()
	if sent := load.Between(from, to, time.Minute).Offered * to.Sub(from).Seconds(); sent < 70 || sent > 130 {
		t.Errorf("sent %.0f requests, want about 100", sent)
	}
}

func TestSummaryCountsOnlyTimelyAnswersAsGoodput(t *testing.T) {
	from := time.Now()
	load := &Load{results: []result{
		{from.Add(-time.Second), time.Hour, http.StatusOK},
		{from, time.Millisecond, http.StatusOK},
		{from, 2 * time.Second, http.StatusOK},
		{from, time.Hour, http.StatusTooManyRequests},
		{from, 5 * time.Second, 0},
	}}
	want := Summary{Offered: 4, Admitted: 2, Refused: 1, Goodput: 1, P99: 5 * time.Second}
	if got := load.Between(from, from.Add(time.Second), time.Second); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
