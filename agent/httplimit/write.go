package httplimit

import (
	"io"
	"io/fs"
	"math"
	"net/http"
	"syscall"

	"github.com/flyball/flyball/agent/internal/llm"
	"github.com/flyball/flyball/internal/handle"
)

// bufferedBytes is how much of a response net/http holds before it sends any, at the least.
// Writing that much cannot wait, so most responses are never paused.
const bufferedBytes = 2048

// mayWait counts n more bytes, and reports whether writing them could wait for the client.
func (w *response) mayWait(n int) bool {
	w.written = int32(min(int(w.written)+n, bufferedBytes+1))
	return w.written > bufferedBytes
}

func (w *response) WriteHeader(status int) {
	if status < http.StatusOK { // these are sent at once
		w.watchClient().beginWait(writing)
		defer w.client.endWait(writing, 0)
	} else if w.answer != nil {
		w.answer.begin(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	if w.answer != nil {
		w.answer.write(p)
	}
	if !w.mayWait(len(p)) {
		return w.ResponseWriter.Write(p)
	}
	return w.send(len(p), func(from, to int) (int, error) { return w.ResponseWriter.Write(p[from:to]) })
}

func (w *response) WriteString(s string) (int, error) {
	if w.answer != nil {
		return w.Write([]byte(s))
	}
	if !w.mayWait(len(s)) {
		return io.WriteString(w.ResponseWriter, s)
	}
	return w.send(len(s), func(from, to int) (int, error) { return io.WriteString(w.ResponseWriter, s[from:to]) })
}

// send writes up to size bytes while paused. It stops at an error or a short write.
func (w *response) send(size int, write func(from, to int) (int, error)) (sent int, err error) {
	c, piece := w.watchClient(), size
	if c.capped {
		piece = largestPiece
	}
	for {
		want := min(piece, size-sent)
		c.beginWait(writing)
		n, err := write(sent, sent+want)
		c.endWait(writing, n)
		sent += n
		if err != nil || n < want || sent == size {
			return sent, err
		}
	}
}

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	if w.answer != nil {
		w.answer.flush()
	}
	if !w.inspected {
		w.inspected = true
		if llm.IsEventStream(w.Header()) {
			w.becomeStream()
			for _, l := range w.handler.Limiters {
				handle.Streams(l).Add(1)
			}
		}
	}
	w.watchClient().beginWait(writing)
	defer w.client.endWait(writing, 0)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// ReadFrom keeps sendfile in reach. Any source but a file may itself be slow, as another service
// is, and that time is not the client's.
func (w *response) ReadFrom(src io.Reader) (int64, error) {
	switch limited, ok := src.(*io.LimitedReader); {
	case w.answer != nil:
		return io.Copy(struct{ io.Writer }{w}, src)
	case ok && limited.N <= int64(bufferedBytes-w.written):
		w.written += int32(max(0, limited.N))
		return w.copyFrom(src)
	case ok && isFile(limited.R):
		return w.sendFile(limited)
	case isFile(src):
		return w.sendFile(&io.LimitedReader{R: src, N: math.MaxInt64})
	}
	watched := &source{response: w, reader: src}
	defer watched.wrote()
	return w.copyFrom(watched)
}

func (w *response) copyFrom(src io.Reader) (int64, error) {
	if to, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		return to.ReadFrom(src)
	}
	return io.Copy(w.ResponseWriter, src)
}

// isFile reports whether r is a regular file of the operating system's. io.Copy hides that it is an *os.File.
func isFile(r io.Reader) bool {
	file, ok := r.(interface {
		fs.File
		syscall.Conn
	})
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (w *response) sendFile(file *io.LimitedReader) (total int64, err error) {
	w.mayWait(bufferedBytes)
	for piece := new(io.LimitedReader); file.N > 0; {
		// A gibibyte fits an int on any machine.
		size := int(min(file.N, 1<<30))
		sent, err := w.send(size, func(from, to int) (int, error) {
			piece.R, piece.N = file.R, int64(to-from)
			n, err := w.copyFrom(piece)
			return int(n), err
		})
		file.N -= int64(sent)
		total += int64(sent)
		if err != nil || sent < size {
			return total, err
		}
	}
	return total, nil
}

// source is what a ReadFrom copies. The request is paused between its reads, while what was read
// is being written.
type source struct {
	response *response
	reader   io.Reader
	pending  int // the bytes being written, if the request is paused for them
}

func (s *source) Read(p []byte) (int, error) {
	s.wrote()
	n, err := s.reader.Read(p)
	if n > 0 && s.response.mayWait(n) {
		s.pending = n
		s.response.watchClient().beginWait(writing)
	}
	return n, err
}

func (s *source) wrote() {
	if s.pending > 0 {
		s.response.client.endWait(writing, s.pending)
		s.pending = 0
	}
}
