package keyid

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// ID stands for one key of one policy. It is the key's tag, and then the start of a SHA-256.
// It is stored, so how it is worked out must not change.
type ID [16]byte

// Of hashes the policy's name with the key, so that an ID matches no hash of the key that is kept elsewhere.
func Of(policy, key string) (id ID) {
	var room [128]byte // most keys need no allocation
	sum := sha256.Sum256(append(append(append(room[:0], policy...), 0), key...))
	binary.BigEndian.PutUint16(id[:], tag(key))
	copy(id[2:], sum[:])
	return id
}

// tag is a hash that is cheap enough for every request: it takes eight bytes at a time.
func tag(key string) uint16 {
	const golden = 0x9e3779b97f4a7c15 // odd, and with its bits well mixed
	h := uint64(len(key))
	for ; len(key) >= 8; key = key[8:] {
		h = (h ^ h>>32 ^ binary.LittleEndian.Uint64([]byte(key[:8]))) * golden
	}
	var tail uint64
	for i := range len(key) {
		tail = tail<<8 | uint64(key[i])
	}
	return uint16((h ^ h>>32 ^ tail) * golden >> 48)
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes hexadecimal.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	decoded, err := hex.DecodeString(string(text))
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("a key's ID must be %d hexadecimal digits", 2*len(id))
	}
	*id = ID(decoded)
	return nil
}

// Map finds values by key, knowing only their IDs. A nil Map is empty.
type Map[V any] struct {
	policy string
	values map[ID]V
	tags   [1 << 16 / 64]uint64 // a bit for each, which spares nearly every other key the SHA-256
}

// NewMap keeps values, which must not be changed afterwards. It returns nil if there are none.
func NewMap[V any](policy string, values map[ID]V) *Map[V] {
	if len(values) == 0 {
		return nil
	}
	m := &Map[V]{policy: policy, values: values}
	for id := range values {
		t := binary.BigEndian.Uint16(id[:])
		m.tags[t/64] |= 1 << (t % 64)
	}
	return m
}

// MayHave is a quick test, which is true for the keys in the Map and for few others.
func (m *Map[V]) MayHave(key string) bool { return m != nil && m.tagged(key) }

func (m *Map[V]) tagged(key string) bool {
	t := tag(key)
	return m.tags[t/64]&(1<<(t%64)) != 0
}

// Get returns a key's value.
func (m *Map[V]) Get(key string) (value V, ok bool) {
	if m.MayHave(key) {
		value, ok = m.values[Of(m.policy, key)]
	}
	return value, ok
}

// Values returns them all, by ID. The caller must not change them.
func (m *Map[V]) Values() map[ID]V {
	if m == nil {
		return nil
	}
	return m.values
}
