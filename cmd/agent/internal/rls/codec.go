package rls

import (
	"context"
	"unicode/utf8"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// These field numbers lead from a request down to an entry's value.
const descriptorsField, entriesField, valueField = 2, 1, 2

// incoming carries a decoding error past gRPC, which would blame the server with Internal.
type incoming struct {
	request rlsv3.RateLimitRequest
	fault   error
}

// serveCall is the generated handler of ShouldRateLimit, but for decoding into an incoming.
func serveCall(service any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC sets the order
	in := new(incoming)
	if err := decode(in); err != nil {
		return nil, err
	}
	if in.fault != nil {
		return nil, in.fault
	}
	return service.(rlsv3.RateLimitServiceServer).ShouldRateLimit(ctx, &in.request)
}

// codec is protobuf's, with a cap on a request's size and a second try for text that is not UTF-8.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch in, ok := v.(*incoming); {
	case !ok:
		return c.CodecV2.Unmarshal(data, v)
	case data.Len() > maxRequestBytes:
		in.fault = invalidf("the request is over %d bytes", maxRequestBytes)
	case c.CodecV2.Unmarshal(data, &in.request) != nil:
		// A value is often a header as a client sent it. Envoy admits a request whose call fails,
		// so one stray byte would otherwise get a client past every limit.
		raw := data.Materialize()
		mendText(raw, descriptorsField, entriesField, valueField)
		if proto.Unmarshal(raw, &in.request) != nil {
			in.fault = invalidf("the request is not a RateLimitRequest")
		}
	}
	return nil
}

// mendText finds the text at a path of fields and, if it is not UTF-8, puts ? for each byte outside ASCII.
func mendText(field []byte, path ...protowire.Number) {
	if len(path) == 0 && !utf8.Valid(field) {
		for i, b := range field {
			if b >= utf8.RuneSelf {
				field[i] = '?'
			}
		}
	}
	for len(path) > 0 && len(field) > 0 {
		number, kind, size := protowire.ConsumeField(field)
		if size < 0 {
			return
		}
		if number == path[0] && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(field)
			inner, _ := protowire.ConsumeBytes(field[tagSize:])
			mendText(inner, path[1:]...)
		}
		field = field[size:]
	}
}
