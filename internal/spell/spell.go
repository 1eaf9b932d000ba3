package spell

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// Path reads a decoded path as the most lenient server would: it ignores case, ;parameters,
// empty segments and a final slash, resolves dot segments, and takes a backslash for a slash.
func Path(path string) string {
	if !strings.HasPrefix(path, "/") {
		return path
	}
	path = strings.ToLower(path)
	plain := !strings.ContainsAny(path, `\;`) && !strings.Contains(path, "//") && !strings.Contains(path, "/.")
	if plain && !strings.HasSuffix(path, "/") {
		return path
	}
	var kept []string
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		switch segment {
		case "", ".":
		case "..":
			kept = kept[:max(0, len(kept)-1)]
		default:
			kept = append(kept, segment)
		}
	}
	return "/" + strings.Join(kept, "/")
}

// Host ignores case, a port and a final dot.
func Host(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimRight(host, "."))
}

// Credentials writes a scheme with one capital, and one space after it.
// A value with no scheme is a bare token, whose case matters.
func Credentials(value string) string {
	if token, ok := strings.CutPrefix(value, "Bearer "); ok && !strings.ContainsAny(token, " \t") {
		return value // as nearly all are, so nothing is allocated
	}
	words := strings.FieldsFunc(value, func(c rune) bool { return c == ' ' || c == '\t' })
	if len(words) < 2 {
		return value
	}
	words[0] = strings.ToUpper(words[0][:1]) + strings.ToLower(words[0][1:])
	switch words[0] {
	case "Bearer":
		words = words[:2] // many servers take the second word, and ignore the rest
	case "Basic":
		words = []string{"Basic", standardBase64(strings.Join(words[1:], ""))}
	}
	return strings.Join(words, " ")
}

// Bearer is the token in credentials of that scheme, or in a value with no scheme. Other schemes have none.
func Bearer(value string) string {
	value = Credentials(strings.TrimSpace(value))
	if token, ok := strings.CutPrefix(value, "Bearer "); ok {
		return token
	}
	if strings.Contains(value, " ") || strings.EqualFold(value, "Bearer") {
		return ""
	}
	return value
}

// standardBase64 gives the standard form of what a lenient decoder reads. That skips stray characters,
// takes either alphabet, needs no padding, and ignores the last digit's spare bits.
func standardBase64(text string) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	text, _, _ = strings.Cut(text, "=")
	var digits []byte
	for _, c := range []byte(strings.ReplaceAll(strings.ReplaceAll(text, "-", "+"), "_", "/")) {
		if strings.IndexByte(alphabet, c) >= 0 {
			digits = append(digits, c)
		}
	}
	if len(digits)%4 == 1 { // less than a byte
		digits = digits[:len(digits)-1]
	}
	padding := (4 - len(digits)%4) % 4
	if padding > 0 {
		last, spareBits := &digits[len(digits)-1], 2*padding
		*last = alphabet[strings.IndexByte(alphabet, *last)>>spareBits<<spareBits]
	}
	return string(digits) + "=="[:padding]
}

// IPv6Bits is the network that one IPv6 subscriber is given, and can pick addresses from at will.
const IPv6Bits = 64

// IP is the key of a client under `key: ip`: an IPv4 address, or the /64 network of an IPv6 one.
func IP(addr netip.Addr) string {
	addr = carriedIPv4(addr.Unmap())
	if !addr.Is6() {
		return addr.String()
	}
	// This is how netip.Prefix spells it, in a third of the time: the longest run of zeros is always the last.
	b, text := addr.As16(), make([]byte, 0, len("ffff:ffff:ffff:ffff::/64"))
	network := binary.BigEndian.Uint64(b[:])
	if network == 0 {
		return "::/64"
	}
	for ; network != 0; network <<= 16 {
		text = append(strconv.AppendUint(text, network>>48, 16), ':')
	}
	return string(append(text, ":/64"...))
}

// carriedIPv4 is the IPv4 client that an IPv6 address stands for, or else addr. All the clients of
// a translator or tunnel are in one /64, so that would make them one.
func carriedIPv4(addr netip.Addr) netip.Addr {
	if !addr.Is6() {
		return addr
	}
	b := addr.As16()
	last := [4]byte(b[12:])
	switch {
	case [4]byte(b[:]) == [4]byte{0x20, 0x01, 0, 0}: // Teredo inverts it (RFC 4380)
		return netip.AddrFrom4([4]byte{^last[0], ^last[1], ^last[2], ^last[3]})
	case last[0] == 0: // no client's, as in ::1
		return addr
	case [4]byte(b[:]) == [4]byte{0, 0x64, 0xff, 0x9b}, // NAT64 (RFC 6052 and 8215)
		[8]byte(b[:]) == [8]byte{}: // the older ::a.b.c.d and ::ffff:0:a.b.c.d
		return netip.AddrFrom4(last)
	}
	return addr
}
