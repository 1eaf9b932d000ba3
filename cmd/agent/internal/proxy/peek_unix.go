//go:build unix

package proxy

import (
	"errors"
	"syscall"
)

const canPeek = true

// nothingToRead reports whether a read would have to wait. If not, it may have used up a byte.
func nothingToRead(socket syscall.RawConn) bool {
	var err error
	_ = socket.Control(func(fd uintptr) { _, err = syscall.Read(int(fd), make([]byte, 1)) }) // Go's sockets never block
	return errors.Is(err, syscall.EAGAIN)
}
