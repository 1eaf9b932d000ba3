package httplimit

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

// hasBody reports whether reading r's body could wait. An HTTP/2 client can declare a length of
// zero and still hold its stream open.
func hasBody(r *http.Request) bool {
	if r.ContentLength == 0 && (r.ProtoMajor < 2 || r.Header["Content-Length"] == nil) {
		return false
	}
	return r.Body != nil && r.Body != http.NoBody
}

// upload is a request's body, which pauses the request while it is read.
type upload struct {
	client *client
	body   io.ReadCloser
	ended  atomic.Bool // nothing more will be waited for

	// The handler gets a copy of the request. net/http looks at the type of the original's Body to
	// decide whether to wait for what is unread, as it must not after Expect: 100-continue.
	original *http.Request
	request  http.Request
}

func newUpload(c *client, r *http.Request) *upload {
	u := &upload{client: c, body: r.Body, original: r, request: *r}
	u.request.Body = u
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	if u.ended.Load() {
		return u.body.Read(p)
	}
	u.client.beginWait(reading)
	n, err := u.body.Read(p)
	if u.client.endWait(reading, n) {
		return 0, errTooSlow()
	}
	if err == io.EOF {
		u.ended.Store(true)
		if u.request.Trailer == nil && u.original.Trailer != nil { // trailers that were not announced
			u.request.Trailer = u.original.Trailer
		}
	}
	return n, err
}

// Close may wait too, since HTTP/1 reads what is left so as to use the connection again.
func (u *upload) Close() error {
	if !u.ended.Load() {
		u.client.beginWait(reading)
		defer u.client.endWait(reading, 0)
	}
	return u.body.Close()
}

// handBack gives the original request what the handler added to the copy: net/http removes a form's
// temporary files, and outer middleware logs the pattern. Fields that did not change are not
// written, since other goroutines may be reading them.
func (u *upload) handBack() {
	from, to := &u.request, u.original
	if from.MultipartForm != to.MultipartForm {
		to.MultipartForm = from.MultipartForm
	}
	if from.PostForm != nil && to.PostForm == nil {
		to.Form, to.PostForm = from.Form, from.PostForm
	}
	if from.Pattern != to.Pattern {
		to.Pattern = from.Pattern
	}
}

func errTooSlow() error {
	return fmt.Errorf("the client is too slow to keep its place under a concurrency cap: %w", os.ErrDeadlineExceeded)
}
