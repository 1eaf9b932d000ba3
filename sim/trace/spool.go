package trace

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
)

// row is what is kept of a line, besides its key.
type row struct {
	at int64
	// value is the count, rate or counter of a series, or the cost of a request.
	value, work    float64
	line           int
	prompt, output uint32
	// latency is in seconds, or untimed. It says something of the work only if the request was served.
	latency float32
	served  bool
}

const (
	// A stored row is its fields and the length of its key, in storedRow bytes, and then the key.
	storedRow   = 47
	maxBuffered = 8 << 20  // bytes of stored rows in memory
	runBuffer   = 16 << 10 // holds several rows with the longest key
	maxRuns     = 8192     // each needs a buffer while it is read: two billion rows in random order
)

// spool holds rows and gives them back in order of time, and then of the file.
// It is an external merge sort: whenever its buffer fills, that goes to a temporary file as a sorted run.
type spool struct {
	buffer []byte
	// last is the latest time in the buffer, and unsorted is set if a row came after a later one.
	last     int64
	unsorted bool

	file *os.File
	size int64
	runs []run
}

type run struct{ offset, size, last int64 }

func timeOf(stored []byte) int64 { return int64(binary.LittleEndian.Uint64(stored)) }
func sizeOf(stored []byte) int   { return storedRow + int(binary.LittleEndian.Uint16(stored[45:])) }

func (s *spool) add(r row, key string) error {
	if len(s.buffer) > maxBuffered {
		if err := s.spill(); err != nil {
			return fmt.Errorf("keeping the rows in a temporary file (TMPDIR says where): %w", err)
		}
	}
	if n := len(s.buffer); n+storedRow+len(key) > cap(s.buffer) {
		s.buffer = slices.Grow(s.buffer, runBuffer+min(3*n, maxBuffered-n)) // append's small steps would copy it too often
	}
	s.last, s.unsorted = max(s.last, r.at), s.unsorted || r.at < s.last
	b := binary.LittleEndian.AppendUint64(s.buffer, uint64(r.at))
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(r.value))
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(r.work))
	b = binary.LittleEndian.AppendUint64(b, uint64(r.line))
	b = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, r.prompt), r.output)
	b = binary.LittleEndian.AppendUint32(b, math.Float32bits(r.latency))
	b = append(b, 0)
	if r.served {
		b[len(b)-1] = 1
	}
	s.buffer = append(binary.LittleEndian.AppendUint16(b, uint16(len(key))), key...)
	return nil
}

// sort puts the buffer in order. It must be called between the last add and open.
func (s *spool) sort() {
	if !s.unsorted {
		return
	}
	type place struct{ at, offset int64 }
	places := make([]place, 0, len(s.buffer)/storedRow)
	for i := 0; i < len(s.buffer); i += sizeOf(s.buffer[i:]) {
		places = append(places, place{timeOf(s.buffer[i:]), int64(i)})
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.at, b.at), int(a.offset-b.offset)) })
	sorted := make([]byte, 0, cap(s.buffer))
	for _, p := range places {
		stored := s.buffer[p.offset:]
		sorted = append(sorted, stored[:sizeOf(stored)]...)
	}
	s.buffer, s.unsorted = sorted, false
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp("", "flyball-trace-")
		if err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // leaves nothing after a crash; where it fails, close removes it
	}
	s.sort()
	// Rows that follow on from the last run extend it, so a file that is in order makes only one.
	if n := len(s.runs); n == 0 || timeOf(s.buffer) < s.runs[n-1].last {
		if n == maxRuns {
			return errors.New("too many rows out of order: sort the file by time, or split it")
		}
		s.runs = append(s.runs, run{offset: s.size})
	}
	n, err := s.file.Write(s.buffer)
	s.size += int64(n)
	current := &s.runs[len(s.runs)-1]
	current.size, current.last = s.size-current.offset, s.last
	s.buffer, s.last = s.buffer[:0], 0
	return err
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	defer os.Remove(s.file.Name()) // already gone on Unix
	return s.file.Close()
}

// cursor merges the runs and the buffer. While ok, row and key are the current row's.
type cursor struct {
	*stream
	ok  bool
	err error
	// waiting are the other streams that have rows left, earliest first.
	waiting []*stream
}

// stream reads one sorted run.
type stream struct {
	row
	key []byte
	// The rows that follow are in buffer from offset on, and then in file if there is one.
	buffer []byte
	offset int
	file   io.Reader
}

func (s *stream) compare(other *stream) int {
	return cmp.Or(cmp.Compare(s.at, other.at), cmp.Compare(s.line, other.line))
}

func (s *spool) open() *cursor {
	c := &cursor{}
	for _, r := range s.runs {
		st := &stream{file: io.NewSectionReader(s.file, r.offset, r.size), buffer: make([]byte, 0, runBuffer)}
		if c.read(st) {
			c.wait(st)
		}
	}
	c.stream = &stream{buffer: s.buffer}
	c.next()
	return c
}

func (c *cursor) next() {
	c.ok = c.read(c.stream)
	if len(c.waiting) > 0 && (!c.ok || c.compare(c.waiting[0]) > 0) {
		earliest := c.waiting[0]
		c.waiting = slices.Delete(c.waiting, 0, 1)
		if c.ok {
			c.wait(c.stream)
		}
		c.stream, c.ok = earliest, c.err == nil
	}
}

func (c *cursor) wait(s *stream) {
	i, _ := slices.BinarySearchFunc(c.waiting, s, (*stream).compare)
	c.waiting = slices.Insert(c.waiting, i, s)
}

// read moves a stream to its next row, if it has one.
func (c *cursor) read(s *stream) bool {
	if s.file != nil && len(s.buffer)-s.offset < storedRow+maxKey {
		kept := copy(s.buffer, s.buffer[s.offset:])
		n, err := s.file.Read(s.buffer[kept:runBuffer]) // a section of a file reads in full, up to its end
		if err != nil && !errors.Is(err, io.EOF) {
			c.err = fmt.Errorf("reading the rows from their temporary file: %w", err)
		}
		s.buffer, s.offset = s.buffer[:kept+n], 0
	}
	b := s.buffer[s.offset:]
	if len(b) < storedRow || c.err != nil {
		return false
	}
	s.at, s.line = timeOf(b), int(binary.LittleEndian.Uint64(b[24:]))
	s.value, s.work = math.Float64frombits(binary.LittleEndian.Uint64(b[8:])), math.Float64frombits(binary.LittleEndian.Uint64(b[16:]))
	s.prompt, s.output = binary.LittleEndian.Uint32(b[32:]), binary.LittleEndian.Uint32(b[36:])
	s.latency, s.served = math.Float32frombits(binary.LittleEndian.Uint32(b[40:])), b[44] == 1
	size := sizeOf(b)
	s.key, s.offset = b[storedRow:size], s.offset+size
	return true
}
