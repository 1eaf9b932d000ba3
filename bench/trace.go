package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/flyball/flyball/bench/bare"
	"github.com/flyball/flyball/bench/internal/scope"
	"github.com/flyball/flyball/sim/trace"
)

// traceRows sets the whole of reading a trace (telling its format, parsing, sorting and summing up)
// beside a loop that only parses a layout known in advance. No other limiter reads traces.
func traceRows() (rows []row) {
	for _, lines := range []int{1000, 1_000_000} {
		rows = append(rows, row{name: "Read a CSV trace of " + count(lines, "row", "rows"), unit: "ms", setup: func(*scope.T) []contender {
			file := csvTrace(lines)
			return []contender{
				{"flyball", millisEach(func() error { return readTrace(file, lines) })},
				{"encoding/csv and time.Parse", millisEach(func() error { return bare.CSV(bytes.NewReader(file)) })},
			}
		}})
	}
	return rows
}

func csvTrace(lines int) []byte {
	file := []byte("timestamp,tokens,user\n")
	for i := range lines {
		at := time.Unix(1_700_000_000, int64(i)*1_234_567).UTC()
		file = fmt.Appendf(at.AppendFormat(file, time.RFC3339Nano), ",%d,user%d\n", i%997, i%101)
	}
	return file
}

func readTrace(file []byte, lines int) error {
	t, err := trace.Read(context.Background(), "bench", bytes.NewReader(file), trace.Options{})
	if err != nil {
		return err
	}
	if t.Summary.Rows != lines {
		return fmt.Errorf("read %d of %d rows", t.Summary.Rows, lines)
	}
	return t.Close()
}
