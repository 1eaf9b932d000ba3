// Package workload is what the arena and its server must agree on.
package workload

import (
	"crypto/sha256"
	"time"
)

const (
	// Policy is the name of a service's one policy.
	Policy = "arena"
	// MixedWait is how long the mixed handler waits between its two halves of hashing.
	MixedWait = 20 * time.Millisecond
	// PoolSize is the number of connections to PostgreSQL.
	PoolSize = 8
	// BlockSize is the bytes in a block. One takes microseconds to hash.
	BlockSize = 4096
)

// The gRPC service's one method.
const (
	GRPCService = "arena.Service"
	GRPCMethod  = "Work"
	GRPCPath    = "/" + GRPCService + "/" + GRPCMethod
)

// Hash does a fixed amount of work, however long that takes.
func Hash(blocks int) {
	var block [BlockSize]byte
	for range blocks {
		sum := sha256.Sum256(block[:])
		copy(block[:], sum[:])
	}
}
