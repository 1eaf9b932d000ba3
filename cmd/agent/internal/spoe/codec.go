package spoe

import (
	"encoding/binary"
	"net/netip"
)

// The types of frame.
const haproxyHello, haproxyDisconnect, notify, agentHello, agentDisconnect, ack = 1, 2, 3, 101, 102, 103

// The types of value, which are the low four bits of its first byte.
const (
	typeNull = iota
	typeBool
	typeInt32
	typeUint32
	typeInt64
	typeUint64
	typeIPv4
	typeIPv6
	typeString
	typeBinary
)

// final is the flag of a frame that is not followed by further fragments.
const final = 1

// decoder reads a frame. Once it has failed, it gives only zero values.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) take(n uint64) (taken []byte) {
	if n > uint64(len(d.rest)) {
		*d = decoder{failed: true}
		return nil
	}
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.take(1); b != nil {
		return b[0]
	}
	return 0
}

// varint is HAProxy's own: the first byte holds up to 239, and each further one adds seven bits.
func (d *decoder) varint() uint64 {
	value := uint64(d.byte())
	for shift, more := 4, value >= 240; more; shift += 7 {
		b := d.byte()
		value += uint64(b) << shift
		more = b >= 128
	}
	return value
}

func (d *decoder) text() string { return string(d.take(d.varint())) }

// value gives a number, or else text. An address is spelt out.
func (d *decoder) value() (text string, number uint64) {
	switch d.byte() & 0x0f {
	case typeNull, typeBool:
	case typeInt32, typeUint32, typeInt64, typeUint64:
		number = d.varint()
	case typeIPv4:
		address, _ := netip.AddrFromSlice(d.take(4))
		text = address.String()
	case typeIPv6:
		address, _ := netip.AddrFromSlice(d.take(16))
		text = address.String()
	case typeString, typeBinary:
		text = d.text()
	default:
		*d = decoder{failed: true}
	}
	return text, number
}

// frame is one being written.
type frame []byte

func newFrame(kind byte, stream, id uint64) frame {
	return frame{0, 0, 0, 0, kind, 0, 0, 0, final}.varint(stream).varint(id)
}

// finish fills in the length.
func (f frame) finish() []byte {
	binary.BigEndian.PutUint32(f, uint32(len(f)-4))
	return f
}

func (f frame) varint(n uint64) frame {
	if n < 240 {
		return append(f, byte(n))
	}
	f = append(f, byte(n)|240)
	for n = (n - 240) >> 4; n >= 128; n = (n - 128) >> 7 {
		f = append(f, byte(n)|128)
	}
	return append(f, byte(n))
}

func (f frame) text(s string) frame { return append(f.varint(uint64(len(s))), s...) }

func (f frame) withText(name, value string) frame {
	return append(f.text(name), typeString).text(value)
}

func (f frame) withNumber(name string, value uint64) frame {
	return append(f.text(name), typeUint32).varint(value)
}

// set adds the action that sets a variable for the length of a transaction, unless the value is empty.
func (f frame) set(name, value string) frame {
	const setVar, arguments, transaction = 1, 3, 2
	if value == "" {
		return f
	}
	return append(f, setVar, arguments, transaction).withText(name, value)
}
