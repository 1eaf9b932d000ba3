package llm

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"io"
	"slices"
	"strings"
)

func isReadable(coding string) bool {
	return slices.Contains([]string{"gzip", "x-gzip", "deflate", "identity"}, coding)
}

// ReadableEncodings narrows the lines of an Accept-Encoding header to what an Answer can read, which
// leaves out br and zstd. It returns nil if they need no change.
func ReadableEncodings(accepted []string) []string {
	var kept []string
	changed := false
	for choice := range strings.SplitSeq(strings.Join(accepted, ","), ",") {
		choice = strings.TrimSpace(choice)
		coding, _, _ := strings.Cut(choice, ";")
		if isReadable(strings.ToLower(strings.TrimSpace(coding))) {
			kept = append(kept, choice)
		} else if choice != "" {
			changed = true
		}
	}
	switch {
	case !changed:
		return nil
	case len(kept) == 0:
		return []string{"identity"}
	}
	return []string{strings.Join(kept, ", ")}
}

// inflater decompresses a body that is pushed at it. Go's decompressors pull, so one runs on a goroutine
// of its own, but only during add and close.
type inflater struct {
	pieces chan []byte
	hungry chan struct{} // signalled when a piece is used up, and closed when no more is wanted

	// The goroutine's own.
	piece []byte
	begun bool
}

// newInflater calls plain with what it decompresses. Whatever follows a fault in the data is ignored.
func newInflater(coding string, plain func([]byte)) *inflater {
	f := &inflater{pieces: make(chan []byte), hungry: make(chan struct{})}
	go func() {
		defer close(f.hungry)
		compressed := bufio.NewReader(f)
		for {
			if inflate(coding, compressed, plain) != nil {
				return
			}
		}
	}()
	return f
}

// inflate reads one member of a compressed body. Left to itself, gzip would hold back the end of each
// until the next began.
func inflate(coding string, compressed *bufio.Reader, plain sink) error {
	var member io.Reader
	if coding == "deflate" {
		z, err := zlib.NewReader(compressed)
		if err != nil {
			return err
		}
		member = z
	} else {
		z, err := gzip.NewReader(compressed)
		if err != nil {
			return err
		}
		z.Multistream(false)
		member = z
	}
	_, err := io.Copy(plain, member)
	return err
}

type sink func([]byte)

func (s sink) Write(p []byte) (int, error) {
	s(p)
	return len(p), nil
}

// add returns when all that can be has been decompressed.
func (f *inflater) add(piece []byte) {
	select {
	case f.pieces <- piece:
		<-f.hungry
	case <-f.hungry:
	}
}

func (f *inflater) close() {
	close(f.pieces)
	<-f.hungry
}

func (f *inflater) Read(p []byte) (int, error) {
	for len(f.piece) == 0 {
		if f.begun {
			f.hungry <- struct{}{}
		}
		f.piece, f.begun = <-f.pieces
		if !f.begun {
			return 0, io.EOF
		}
	}
	n := copy(p, f.piece)
	f.piece = f.piece[n:]
	return n, nil
}
