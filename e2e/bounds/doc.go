// Package bounds holds tests of what flyball may cost: what it links, the memory that it spends on
// refusing an oversized file, and how its work grows with the job. docs/reliability.md states the main limits.
package bounds
