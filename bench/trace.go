package main

import (
	"fmt"
	"time"
)

func csvTrace(lines int) []byte {
	file := []byte("timestamp,tokens,user\n")
	for i := range lines {
		at := time.Unix(1_700_000_000, int64(i)*1_234_567).UTC()
		file = fmt.Appendf(at.AppendFormat(file, time.RFC3339Nano), ",%d,user%d\n", i%997, i%101)
	}
	return file
}
