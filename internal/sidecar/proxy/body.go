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

// upload is a request's body. It tells time spent waiting for the client from time spent waiting for the upstream.
type upload struct {
	io.ReadCloser

	mu    sync.Mutex
	since time.Time // when the last Read began or ended
	uploadState
}

type uploadState struct {
	reading, ended bool
	err            error // the client's
	// clientTime is all the time spent in Read, and idle the time since any progress.
	clientTime, idle time.Duration
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	u.reading, u.since = true, time.Now()
	u.mu.Unlock()
	n, err := u.ReadCloser.Read(p)
	now := time.Now()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.clientTime += now.Sub(u.since)
	u.reading, u.since, u.ended = false, now, err != nil
	if !errors.Is(err, io.EOF) {
		u.err = err
	}
	return n, err
}

func (u *upload) state() uploadState {
	u.mu.Lock()
	defer u.mu.Unlock()
	s := u.uploadState
	if s.idle = time.Since(u.since); s.reading {
		s.clientTime += s.idle
	}
	return s
}

// download is a long response's body. It gives the client a time to take each piece, and none
// while the upstream is quiet.
type download struct {
	io.ReadCloser
	client  *http.ResponseController
	timeout time.Duration
}

func (d *download) Read(p []byte) (int, error) {
	_ = d.client.SetWriteDeadline(time.Time{})
	n, err := d.ReadCloser.Read(p)
	_ = d.client.SetWriteDeadline(time.Now().Add(d.timeout))
	return n, err
}
