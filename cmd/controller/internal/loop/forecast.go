package loop

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"
	"time"

	"github.com/flyball/flyball/internal/planning"
)

const (
	// A query covers from one step to longestQuery, which keeps the answer for 10,000 policies under 64 MiB.
	longestQuery = 6 * time.Hour
	// A step is read this long after it ends, when its last scrape is in.
	historyLag = 30 * time.Second
)

// History is a Reader that also knows past load, as signals.Prometheus does.
type History interface {
	Offered(ctx context.Context, from, to time.Time, each func(policy string, began time.Time, rate float64)) error
}

// forecasts follows the history of offered load, beside the loop.
type forecasts struct {
	history History
	file    *policyFile
	log     *slog.Logger
	// latest is nil until the history has been read up to the present.
	latest atomic.Pointer[map[string]forecast]

	forecasters map[string]*planning.Forecaster
	read        time.Time     // up to when
	span        time.Duration // of the next query
}

// forecast is in requests a second.
type forecast struct {
	ahead float64
	// offered is the load in the last step observed, and began is when that was.
	offered float64
	began   time.Time
}

func (f *forecasts) run(ctx context.Context) {
	failing := false
	for ticks := time.Tick(historyLag / 2); ctx.Err() == nil; await(ctx, ticks) {
		err := f.catchUp(ctx, time.Now())
		if err != nil && !failing && ctx.Err() == nil {
			f.log.Warn("could not read the history of offered load; forecasts hold", "err", err)
		}
		failing = err != nil
	}
}

// catchUp reads the steps that have ended since it last did. After an error it goes on from where it was.
func (f *forecasts) catchUp(ctx context.Context, now time.Time) error {
	const step = planning.ForecastStep
	end, policies := now.Add(-historyLag).Truncate(step), f.file.starts()
	if earliest := end.Add(-planning.ForecastHistory); f.read.Before(earliest) {
		f.read, f.span, f.forecasters = earliest, longestQuery, map[string]*planning.Forecaster{}
	}
	next := maps.Clone(f.all())
	if next == nil {
		next = map[string]forecast{}
	}
	observe := func(name string, began time.Time, rate float64) {
		if policies[name] == nil {
			return
		}
		if f.forecasters[name] == nil {
			f.forecasters[name] = planning.NewForecaster(step)
		}
		f.forecasters[name].Observe(began, rate)
		if ahead, ok := f.forecasters[name].Forecast(); ok && end.Sub(began) <= planning.Horizon {
			next[name] = forecast{ahead, rate, began}
		}
	}
	for f.read.Before(end) {
		to := f.read.Add(min(f.span, end.Sub(f.read)))
		if err := f.history.Offered(ctx, f.read, to, observe); err != nil {
			f.span = max(step, (f.span / 2).Truncate(step)) // it may have been too much to ask
			return err
		}
		f.read, f.span = to, min(longestQuery, f.span+step)
	}
	for name := range f.forecasters {
		if policies[name] == nil {
			delete(f.forecasters, name)
			delete(next, name)
		}
	}
	f.latest.Store(&next)
	return nil
}

// all is by policy name, and may not be changed.
func (f *forecasts) all() map[string]forecast {
	if latest := f.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}
