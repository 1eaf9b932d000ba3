package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/flyball/flyball/bench/internal/scope"
)

const (
	manyCallers = 64
	// serverTurn is long enough for a server to collect its garbage several times, so that the median includes the cost.
	serverTurn = 200 * time.Millisecond
	// steadyRate is the requests a second at which latency is taken.
	steadyRate = 1000
)

// noisy is the number of rounds for a row whose clients and servers compete for the same cores.
func noisy(asked int) int { return 4 * asked }

func throughputRow(name, unit string, ratio float64, setup func(*scope.T) []contender) row {
	return row{name: name, unit: unit, higherIsBetter: true, ratio: ratio, rounds: noisy, setup: setup}
}

// callsPerSecond takes the keys in turn, and fails unless every call succeeds.
func callsPerSecond(call func(key string) bool, keys ...string) func(*scope.T) float64 {
	return sustained(call, turn, func(i int64) string { return keys[int(i)%len(keys)] })
}

// sustained is the calls a second over a span. It fails unless every call succeeds.
func sustained(call func(key string) bool, span time.Duration, key func(int64) string) func(*scope.T) float64 {
	return func(t *scope.T) float64 {
		calls, failed := saturate(call, manyCallers, span, key)
		if failed > 0 {
			t.Fatalf("%v of %v calls failed or were refused", failed, calls)
		}
		return calls / span.Seconds()
	}
}

// saturate decides as fast as it can for a span.
func saturate(allow func(string) bool, callers int, span time.Duration, key func(int64) string) (decisions, refused float64) {
	var stop atomic.Bool
	var total, refusals atomic.Int64
	var running sync.WaitGroup
	start := time.Now()
	time.AfterFunc(span, func() { stop.Store(true) })
	for caller := range int64(callers) {
		running.Go(func() {
			var n, no int64
			for ; !stop.Load(); n++ {
				if !allow(key(n*int64(callers) + caller)) {
					no++
				}
			}
			total.Add(n)
			refusals.Add(no)
		})
	}
	running.Wait()
	overrun := time.Since(start).Seconds() / span.Seconds()
	return float64(total.Load()) / overrun, float64(refusals.Load())
}

// request is HTTP's own text. Each header ends in CRLF.
func request(target, headers, body string) []byte {
	if body == "" {
		return fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: bench\r\n%s\r\n", target, headers)
	}
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: bench\r\n%sContent-Length: %d\r\n\r\n%s", target, headers, len(body), body)
}

// requestsPerSecond keeps 16 connections busy for a turn. It writes and reads HTTP by hand,
// because the cost of net/http's client would hide the difference between the servers.
func requestsPerSecond(addr string, requests ...[]byte) func(*scope.T) float64 {
	return exchangesPerSecond(addr, func(out io.Writer, in *bufio.Reader, n int) error {
		return exchange(out, in, requests[n%len(requests)])
	})
}

func exchange(out io.Writer, in *bufio.Reader, request []byte) error {
	if _, err := out.Write(request); err != nil {
		return err
	}
	return skipResponse(in)
}

// exchangesPerSecond repeats any exchange, to which it gives a serial number, on each connection.
func exchangesPerSecond(addr string, exchange func(out io.Writer, in *bufio.Reader, n int) error) func(*scope.T) float64 {
	const connections = 16
	return func(t *scope.T) float64 {
		var answered atomic.Int64
		var callers errgroup.Group
		start := time.Now()
		for range connections {
			conn, err := net.Dial("tcp", addr)
			t.Must(err)
			t.Cleanup(func() { conn.Close() })
			t.Must(conn.SetDeadline(start.Add(patience)))
			callers.Go(func() error {
				for in := bufio.NewReader(conn); time.Since(start) < serverTurn; {
					if err := exchange(conn, in, int(answered.Add(1))); err != nil {
						return err
					}
				}
				return nil
			})
		}
		t.Must(callers.Wait())
		return float64(answered.Load()) / time.Since(start).Seconds()
	}
}

// latency is a quantile, in milliseconds, of a server's answers to requests at the steady rate.
func latency(t *scope.T, addr string, q float64) func(*scope.T) float64 {
	client := &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: manyCallers}}
	t.Cleanup(client.CloseIdleConnections)
	return func(t *scope.T) float64 {
		var failed atomic.Int64
		took := pace(steadyRate, func(int64) {
			resp, err := client.Get("http://" + addr)
			if err == nil {
				_, err = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
			if err != nil || resp.StatusCode != http.StatusOK {
				failed.Add(1)
			}
		})
		if failed.Load() > 0 {
			t.Fatalf("%d of %d requests failed", failed.Load(), len(took))
		}
		return quantile(q, took)
	}
}

// skipResponse reads a 200.
func skipResponse(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		return fmt.Errorf("got %q", line)
	}
	length := -1
	for err == nil && len(line) > len("\r\n") {
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
		line, err = in.ReadSlice('\n')
	}
	if err == nil && length < 0 {
		_, err = io.Copy(io.Discard, httputil.NewChunkedReader(in))
		length = len("\r\n")
	}
	if err == nil {
		_, err = in.Discard(length)
	}
	return err
}
