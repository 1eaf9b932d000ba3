package main

import (
	"slices"
	"time"
)

// requests are judged by when they were due, and only by what their client saw.
type requests []request

func (rs requests) where(keep func(*request) bool) (kept requests) {
	for i := range rs {
		if keep(&rs[i]) {
			kept = append(kept, rs[i])
		}
	}
	return kept
}

func (rs requests) between(from, to time.Duration) requests {
	return rs.where(func(r *request) bool { return from <= r.due && r.due < to })
}

func (rs requests) with(o outcome) requests {
	return rs.where(func(r *request) bool { return r.outcome == o })
}

func (rs requests) inTime(target time.Duration) requests {
	return rs.where(func(r *request) bool { return r.outcome == served && r.latency() <= target })
}

// goodput is the work a second that was due between two times and was served within the target.
func (rs requests) goodput(from, to, target time.Duration) (perSecond float64) {
	for _, r := range rs.between(from, to).inTime(target) {
		perSecond += r.weight / (to - from).Seconds()
	}
	return perSecond
}

// shareOf is zero if all is empty.
func (rs requests) shareOf(all requests) float64 { return float64(len(rs)) / float64(max(1, len(all))) }

// p99 is the latency of the requests that were not refused. Quick refusals would flatter it.
func (rs requests) p99() time.Duration {
	return rs.where(func(r *request) bool { return r.outcome != refused }).percentile99((*request).latency)
}

// lag is how far the load fell behind its schedule, for all but one request in a hundred.
func (rs requests) lag() time.Duration {
	return rs.percentile99(func(r *request) time.Duration { return r.sent - r.due })
}

func (rs requests) percentile99(of func(*request) time.Duration) time.Duration {
	if len(rs) == 0 {
		return 0
	}
	values := make([]time.Duration, len(rs))
	for i := range rs {
		values[i] = of(&rs[i])
	}
	slices.Sort(values)
	return values[(len(values)*99-1)/100]
}
