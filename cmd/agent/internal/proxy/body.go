package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// limitUnreadBody bounds net/http's wait for the rest of an HTTP/1 body, which it reads before it
// sends an answer.
func limitUnreadBody(w http.ResponseWriter, r *http.Request, deadline time.Time) {
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(deadline)
	}
}

// upload is a request's body, which the transport reads on a goroutine of its own.
type upload struct {
	io.ReadCloser
	inRead  sync.Mutex // held through each Read
	stopped bool       // inRead guards it

	mu    sync.Mutex
	since time.Time // when the last Read began or ended
	uploadState
}

type uploadState struct {
	reading, ended bool
	err            error         // the client's
	idle           time.Duration // since any progress
}

func (u *upload) Read(p []byte) (int, error) {
	u.inRead.Lock()
	defer u.inRead.Unlock()
	if u.stopped {
		return 0, http.ErrBodyReadAfterClose
	}
	u.mu.Lock()
	u.reading, u.since = true, time.Now()
	u.mu.Unlock()
	n, err := u.ReadCloser.Read(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reading, u.since, u.ended = false, time.Now(), err != nil
	if !errors.Is(err, io.EOF) {
		u.err = err
	}
	return n, err
}

func (u *upload) state() uploadState {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := u.uploadState
	s.idle = time.Since(u.since)
	return s
}

// whole reports whether the client has sent all of the body.
func (u *upload) whole() bool {
	s := u.state()
	return s.ended && s.err == nil
}

// stop ends any Read in progress, and fails those that come later.
func (u *upload) stop(client *http.ResponseController) {
	if !u.inRead.TryLock() {
		if client.SetReadDeadline(time.Unix(1, 0)) != nil {
			return
		}
		u.inRead.Lock()
	}
	u.stopped = true
	u.inRead.Unlock()
}

// download is a response's body. Only the time spent waiting for the upstream can make it a
// stream, so a client cannot by reading slowly.
type download struct {
	io.ReadCloser
	exchange *exchange
	// long says that the client is given a time to take each piece, and none while the upstream is quiet.
	long   bool
	waited time.Duration // for the upstream, in all
	timer  *time.Timer   // fires when waited reaches streamAfter
}

func (d *download) Read(p []byte) (int, error) {
	if !d.long {
		return d.readUpstream(p)
	}
	client := http.NewResponseController(d.exchange.w)
	_ = client.SetWriteDeadline(time.Time{})
	n, err := d.readUpstream(p)
	_ = client.SetWriteDeadline(time.Now().Add(d.exchange.upstream.config.Timeout))
	return n, err
}

func (d *download) readUpstream(p []byte) (int, error) {
	if d.waited > streamAfter {
		d.exchange.becomeStream() // the last Read may have stopped the timer just before it fired
		return d.ReadCloser.Read(p)
	}
	if d.timer == nil {
		d.timer = time.AfterFunc(streamAfter, d.exchange.becomeStream)
	} else {
		d.timer.Reset(streamAfter - d.waited)
	}
	began := time.Now()
	n, err := d.ReadCloser.Read(p)
	d.timer.Stop()
	d.waited += time.Since(began)
	return n, err
}
