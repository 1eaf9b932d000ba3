package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/flyball/flyball/sim/trace"
)

// traceRows sets the whole of reading a trace (telling its format, parsing, sorting and summing up)
// beside a loop that only parses a layout known in advance. No other limiter reads traces.
func traceRows() []row {
	var rows []row
	for _, lines := range []int{1000, 1_000_000} {
		rows = append(rows, row{name: fmt.Sprintf("Read a CSV trace of %d rows", lines), unit: "ns", setup: func(*scope) []contender {
			file := []byte("timestamp,tokens,user\n")
			for i := range lines {
				at := time.Unix(1_700_000_000, int64(i)*1_234_567).UTC()
				file = fmt.Appendf(at.AppendFormat(file, time.RFC3339Nano), ",%d,user%d\n", i%997, i%101)
			}
			return []contender{
				{"flyball", nsPerOp(func(b *testing.B) { readTrace(b, file, lines) })},
				{"encoding/csv and time.Parse", nsPerOp(func(b *testing.B) { parseCSV(b, file) })},
			}
		}})
	}
	return rows
}

func readTrace(b *testing.B, file []byte, lines int) {
	for b.Loop() {
		t, err := trace.Read(b.Context(), "bench", bytes.NewReader(file), trace.Options{})
		if err != nil || t.Summary.Rows != lines || t.Close() != nil {
			b.FailNow()
		}
	}
}

func parseCSV(b *testing.B, file []byte) {
	for b.Loop() {
		r := csv.NewReader(bytes.NewReader(file))
		r.ReuseRecord = true
		cells, err := r.Read()
		for err == nil {
			if cells, err = r.Read(); err == nil {
				_, err = time.Parse(time.RFC3339Nano, cells[0])
			}
		}
		if !errors.Is(err, io.EOF) {
			b.FailNow()
		}
	}
}
