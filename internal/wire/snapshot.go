package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
)

// Snapshot is every setting and override at one moment. Nothing in it may be changed.
// An entry that is the same as in the previous snapshot has the same pointer.
type Snapshot struct {
	// Revision is etcd's, which falls after a restore, or a count of the file's versions.
	Revision int64
	// Settings are by policy name.
	Settings map[string]*Setting
	// Sources are by policy name. Only a snapshot of files has them.
	Sources map[string]Source
	// Unreadable names the policies that are not in Settings because etcd has held only bad values for them.
	Unreadable []string
	// Overrides may have expired.
	Overrides Overrides
	// Questions are those that operators are asking now, by name.
	Questions map[string]Question
	// Digest identifies the policies and overrides in etcd, whatever their current limits, or the
	// policies in a file, whatever the time.
	Digest uint64
	// File is the one that the settings in etcd came from.
	File File
	// Controller says whether a controller leads. It is false for a file.
	Controller bool
	// Complete says that a policy missing from Settings does not exist. It is false while no
	// controller has published to this etcd, when settings from elsewhere are worth keeping.
	Complete bool
}

// Digest identifies a policy by its name, or an override by its slot. A set's digest is the sum of
// its members'. Agents and controllers of different releases compare these, so the sum must not change.
func Digest(name string, value any) uint64 {
	data, _ := json.Marshal(value) // whatever is valid can be encoded
	sum := sha256.Sum256(append(data, name...))
	return binary.BigEndian.Uint64(sum[:])
}
