package spoe

import (
	"bytes"
	"testing"
)

func TestVarintGrowsWhereTheProtocolSays(t *testing.T) {
	for i, first := range []uint64{240, 2288, 264432, 33818864, 4328786160} {
		if below, at := len(frame{}.varint(first-1)), len(frame{}.varint(first)); below != i+1 || at != i+2 {
			t.Errorf("%d takes %d bytes, and one less takes %d", first, at, below)
		}
	}
}

func FuzzDecoder(f *testing.F) {
	headers := frame{}.text("host").text("shop").text("").text("")
	f.Add([]byte(append(frame{}.text("request"), 2).withText("uri", "/").withText("headers", string(headers))), uint64(1<<63))
	f.Fuzz(func(t *testing.T, payload []byte, n uint64) {
		readQuestion(&decoder{rest: payload})
		d := decoder{rest: frame{}.varint(n).text(string(payload))}
		if d.varint() != n || !bytes.Equal([]byte(d.text()), payload) || d.more() || d.failed {
			t.Errorf("%d and %q did not come back", n, payload)
		}
	})
}
