// Package trace reads recorded traffic, to describe it or to replay it in the simulator.
// docs/simulator.md lists the formats.
//
// A file is read once, as a stream:
//
//  1. Its head is tried against the table in formats.go. The format that fits names the columns
//     and cuts each line into cells. A new format is one more entry in that table.
//  2. The parser chooses the columns that hold the time and the value (columns.go), and turns each
//     line's cells into a row (clock.go, number.go).
//  3. The rows are sorted by time in a spool, which uses a temporary file when there are many.
//  4. The rows are checked to behave as their kind should (shape.go), and summed up in a [Summary].
//     If they have latencies (latency.go), that includes a [Fit] of the service (fit.go).
//
// So rows may come in any order, standard input can be replayed many times, and every fault in a
// file is found before a simulation starts. Where a file could be read in two ways, the error names
// the flag that settles it: nothing is guessed silently.
package trace
