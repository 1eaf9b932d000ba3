package watch

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"

	"github.com/flyball/flyball/internal/wire"
)

// settingDigest leaves out all that the controller moves.
func settingDigest(name string, s *wire.Setting) uint64 { return digest(name, &s.Policy) }

func overrideDigest(slot string, o *wire.Override) uint64 { return digest(slot, o) }

func digest(name string, record any) uint64 {
	data, _ := json.Marshal(record) // a valid record can be encoded
	sum := sha256.Sum256(append(data, name...))
	return binary.BigEndian.Uint64(sum[:])
}
