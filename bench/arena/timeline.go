package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/bench/arena/internal/workload"
	"github.com/flyball/flyball/bench/internal/scope"
)

// timeline shows a trial a second at a time, for debugging. A nil one shows nothing.
type timeline struct {
	mu sync.Mutex
	// guard has the status of flyball's guard at the end of each second.
	guard map[int]string
}

// startTimeline scrapes once a second until t ends, which the service has to pay for.
func (a *arena) startTimeline(t *scope.T, d deployment) *timeline {
	if !a.timeline {
		return nil
	}
	tl := &timeline{guard: map[int]string{}}
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	start := time.Now()
	go func() {
		for second := 0; ; second++ {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(second+1)*time.Second - time.Since(start)):
			}
			status := "no answer to a scrape"
			if page, err := scrape(d.metrics, 900*time.Millisecond); err == nil {
				status = guardStatus(page)
			}
			tl.mu.Lock()
			tl.guard[second] = status
			tl.mu.Unlock()
		}
	}()
	return tl
}

func scrape(url string, timeout time.Duration) (page string, err error) {
	response, err := (&http.Client{Timeout: timeout}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", url, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// guardStatus picks the series that tell of the guard and are not zero, and shortens them.
func guardStatus(page string) string {
	series := regexp.MustCompile(`(?m)^flyball_(?:guard_(\w+)|(in_flight_requests|rate_limit))\{(.*)\} (.*)$`)
	noise := regexp.MustCompile(`\w+=|"|_seconds|_requests`)
	var words []string
	for _, match := range series.FindAllStringSubmatch(page, -1) {
		var value float64
		if _, err := fmt.Sscan(match[4], &value); err == nil && value != 0 {
			words = append(words, fmt.Sprintf("%s=%.4g", noise.ReplaceAllString(match[1]+match[2]+"("+match[3]+")", ""), value))
		}
	}
	return strings.NewReplacer("("+workload.Policy+")", "", workload.Policy+",", "").Replace(strings.Join(words, " "))
}

func (tl *timeline) print(t *scope.T, title string, seen requests, target time.Duration) {
	if tl == nil || len(seen) == 0 {
		return
	}
	tl.mu.Lock()
	defer tl.mu.Unlock()
	t.Logf("\n%s\nsecond    due in time   late refused failed   p99 ms  refusals' p99  lag ms", title)
	for second := range int(seen[len(seen)-1].due/time.Second) + 1 {
		from := time.Duration(second) * time.Second
		due := seen.between(from, from+time.Second)
		good, refusals, failures := len(due.inTime(target)), due.with(refused), len(due.with(failed))
		t.Logf("%6d %6d %7d %6d %7d %6d %8d %14d %7d  %s", second, len(due), good, len(due)-good-len(refusals)-failures, len(refusals), failures,
			due.p99().Milliseconds(), refusals.percentile99((*request).latency).Milliseconds(), due.lag().Milliseconds(), tl.guard[second])
	}
}
