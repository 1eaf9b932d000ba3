//go:build !unix

package proxy

import "syscall"

// canPeek is false where an idle connection cannot be checked without waiting, so inlineTransport is not used.
const canPeek = false

func nothingToRead(syscall.RawConn) bool { return false }
