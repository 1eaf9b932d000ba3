package rls

import (
	"bytes"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"
)

func FuzzMendText(f *testing.F) {
	f.Add([]byte("\x0a\x01d\x12\x09\x0a\x07\x0a\x01k\x12\x02\xc3\xa9"))
	f.Add([]byte("\x12\x05\x0a\x03\x12\x01\xff"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		mended := bytes.Clone(raw)
		mendText(mended, descriptorsField, entriesField, valueField)
		if proto.Unmarshal(raw, new(rlsv3.RateLimitRequest)) == nil && !bytes.Equal(raw, mended) {
			t.Errorf("a valid request became %q", mended)
		}
	})
}
