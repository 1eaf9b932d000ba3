// Package keyid lets an operator's override name a key without storing it.
//
// An [ID] is a hash, so it hides a key only as well as the key is hard to guess. No hash could do
// better: every agent must be able to test a key against the ID, with nothing but what etcd holds, and
// in far less time than a request takes. So IDs are kept only while they are enforced, and never shown.
package keyid
