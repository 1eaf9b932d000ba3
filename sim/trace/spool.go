package trace

import (
	"bufio"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// row is what is kept of a line. It has no pointers, so the collector need not look at it.
type row struct {
	at int64
	// value is the count, rate or counter of a series, or the cost of a request.
	value, work float64
	line        int
	// keyAt and keyLen find the key in spool.keys.
	keyAt, keyLen uint32
}

const (
	batchRows    = 1 << 18 // 10 MiB
	batchKeys    = 8 << 20
	storedRow    = 34
	runBuffer    = 16 << 10
	maxSpoolRuns = 8192 // each needs a buffer while it is read: two billion rows in random order
)

// spool holds rows and gives them back in order of time, and then of the file.
// It is an external merge sort: full batches go to a temporary file, as sorted runs.
type spool struct {
	batch    []row
	keys     []byte
	unsorted bool

	file *os.File
	size int64
	runs []run
}

type run struct{ offset, size, last int64 }

func (s *spool) add(r row, key string) error {
	if len(s.batch) == batchRows || len(s.keys) > batchKeys {
		if err := s.spill(); err != nil {
			return fmt.Errorf("keeping the rows in a temporary file (TMPDIR says where): %w", err)
		}
	}
	n := len(s.batch)
	if n > 0 && r.at < s.batch[n-1].at {
		s.unsorted = true
	}
	if n == cap(s.batch) {
		s.batch = slices.Grow(s.batch, min(max(3*n, 256), batchRows-n))
	}
	r.keyAt, r.keyLen = uint32(len(s.keys)), uint32(len(key))
	s.batch, s.keys = append(s.batch, r), append(s.keys, key...)
	return nil
}

func (s *spool) sort() {
	if s.unsorted {
		slices.SortFunc(s.batch, func(a, b row) int { return a.compare(&b) })
		s.unsorted = false
	}
}

func (r *row) compare(other *row) int {
	if r.at != other.at {
		return cmp.Compare(r.at, other.at)
	}
	return cmp.Compare(r.line, other.line)
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "flyball-trace-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // leaves nothing after a crash; where it fails, close removes it
	}
	s.sort()
	out := bufio.NewWriterSize(s.file, 64<<10)
	var stored [storedRow]byte
	for _, r := range s.batch {
		binary.LittleEndian.PutUint64(stored[0:], uint64(r.at))
		binary.LittleEndian.PutUint64(stored[8:], math.Float64bits(r.value))
		binary.LittleEndian.PutUint64(stored[16:], math.Float64bits(r.work))
		binary.LittleEndian.PutUint64(stored[24:], uint64(r.line))
		binary.LittleEndian.PutUint16(stored[32:], uint16(r.keyLen))
		_, _ = out.Write(stored[:]) // Flush reports any error
		_, _ = out.Write(s.keys[r.keyAt:][:r.keyLen])
	}
	if n := len(s.runs); n == 0 || s.batch[0].at < s.runs[n-1].last {
		if n == maxSpoolRuns {
			return errors.New("too many rows out of order: sort the file by time, or split it")
		}
		s.runs = append(s.runs, run{offset: s.size})
	}
	size, last := int64(len(s.batch)*storedRow+len(s.keys)), &s.runs[len(s.runs)-1]
	s.size, last.size, last.last = s.size+size, last.size+size, s.batch[len(s.batch)-1].at
	s.batch, s.keys = s.batch[:0], s.keys[:0]
	return out.Flush()
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	_ = os.Remove(s.file.Name()) // already gone on Unix
	return err
}

// cursor merges the runs and the last batch. While ok, row and key are the current row's.
type cursor struct {
	*stream
	ok      bool
	err     error
	streams streams
}

// stream is one sorted run, in the file or in memory.
type stream struct {
	row
	key []byte

	file  *bufio.Reader
	batch []row
	keys  []byte
}

func (s *spool) open() *cursor {
	c := &cursor{stream: &stream{}}
	all := []*stream{{batch: s.batch, keys: s.keys}}
	for _, r := range s.runs {
		all = append(all, &stream{file: bufio.NewReaderSize(io.NewSectionReader(s.file, r.offset, r.size), runBuffer)})
	}
	for _, st := range all {
		if c.read(st) {
			c.streams = append(c.streams, st)
		}
	}
	heap.Init(&c.streams)
	c.settle()
	return c
}

func (c *cursor) next() {
	if !c.read(c.stream) {
		heap.Pop(&c.streams)
	} else if len(c.streams) > 1 {
		heap.Fix(&c.streams, 0)
	} else {
		return
	}
	c.settle()
}

func (c *cursor) settle() {
	if c.ok = len(c.streams) > 0 && c.err == nil; c.ok {
		c.stream = c.streams[0]
	}
}

func (c *cursor) read(s *stream) bool {
	if s.file == nil {
		if len(s.batch) == 0 {
			return false
		}
		s.row, s.batch = s.batch[0], s.batch[1:]
		s.key = s.keys[s.keyAt:][:s.keyLen]
		return true
	}
	stored, err := s.file.Peek(storedRow)
	if err == nil {
		stored, err = s.file.Peek(storedRow + int(binary.LittleEndian.Uint16(stored[32:])))
	}
	if err != nil {
		if len(stored) > 0 || !errors.Is(err, io.EOF) {
			c.err = fmt.Errorf("reading the rows from their temporary file: %w", err)
		}
		return false
	}
	s.at, s.line = int64(binary.LittleEndian.Uint64(stored)), int(binary.LittleEndian.Uint64(stored[24:]))
	s.value = math.Float64frombits(binary.LittleEndian.Uint64(stored[8:]))
	s.work = math.Float64frombits(binary.LittleEndian.Uint64(stored[16:]))
	s.key = stored[storedRow:]
	_, _ = s.file.Discard(len(stored)) // cannot fail after Peek
	return true
}

type streams []*stream

func (h streams) Len() int           { return len(h) }
func (h streams) Less(i, j int) bool { return h[i].compare(&h[j].row) < 0 }
func (h streams) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *streams) Push(x any)        { *h = append(*h, x.(*stream)) }

func (h *streams) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
