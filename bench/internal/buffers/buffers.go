// Package buffers gives a peer's reverse proxy the pool of buffers that flyball's has.
package buffers

import "sync"

// Pool is an httputil.BufferPool. The zero value is ready.
type Pool struct{ pool sync.Pool }

// Put takes a buffer back.
func (p *Pool) Put(b []byte) { p.pool.Put(&b) }

// Get returns a buffer of the size that httputil would allocate.
func (p *Pool) Get() []byte {
	if b, ok := p.pool.Get().(*[]byte); ok {
		return *b
	}
	return make([]byte, 32<<10)
}
