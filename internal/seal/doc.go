// Package seal encrypts a client's key for one agent, so that it can pass through etcd without being
// stored there. The agent's private key is only ever in its memory. The scheme is HPKE (RFC 9180).
package seal
