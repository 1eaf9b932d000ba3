// Package spell gives one key to all the spellings of a value that a server would take for the same
// thing. Otherwise a client could have an allowance for each spelling, and escape a block.
//
// These make no difference to a key:
//
//   - in a path: case, percent-encoding, ;parameters, backslashes, empty and dot segments, a final slash;
//   - in Authorization: spacing, the scheme's case, words after a Bearer token, the form of Basic's base64;
//   - in Host: case, a port, a final dot;
//   - in a query parameter: percent-encoding. If splitting at ; would change the value, it counts as missing;
//   - in an address: its notation. A client behind NAT64 or Teredo is its IPv4 address.
package spell
