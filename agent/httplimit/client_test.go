package httplimit_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/agent/internal/agenttest"
)

const guarded = "rate: 1000/s, adapt: {p99: 1s}"

// slowPeer takes a second over each call, as a client or as a source of data.
type slowPeer struct {
	http.ResponseWriter
	unread int
}

func (p *slowPeer) Read(b []byte) (int, error) {
	if p.unread == 0 {
		return 0, io.EOF
	}
	time.Sleep(time.Second)
	n := min(len(b), p.unread, 4096)
	p.unread -= n
	return n, nil
}

func (p *slowPeer) Close() error {
	time.Sleep(time.Second)
	return nil
}

func (p *slowPeer) Write(b []byte) (int, error) {
	time.Sleep(time.Second)
	return p.ResponseWriter.Write(b)
}

func (p *slowPeer) Flush() { time.Sleep(time.Second) }

func TestHandlerTimesAllButTheWaitsForItsClient(t *testing.T) {
	work, large := func() { time.Sleep(time.Millisecond) }, make([]byte, 3000)
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, large, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    time.Duration
	}{
		"work between reads": {func(_ http.ResponseWriter, r *http.Request) {
			for range 50 {
				_, _ = r.Body.Read(make([]byte, 1))
				work()
			}
		}, 50 * time.Millisecond},
		"work between writes": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(large)
			for range 50 {
				_, _ = io.WriteString(w, "x")
				work()
				w.(http.Flusher).Flush()
			}
		}, 50 * time.Millisecond},
		"a close":       {func(_ http.ResponseWriter, r *http.Request) { _ = r.Body.Close() }, 0},
		"a slow source": {func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, &slowPeer{unread: 3 * 4096}) }, 3 * time.Second},
		"an echo":       {func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }, 0},
		"a file":        {func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) }, 0},
		"a read that overlaps a write": {func(w http.ResponseWriter, r *http.Request) {
			var reader sync.WaitGroup
			reader.Go(func() { _, _ = r.Body.Read(large[:1]) })
			time.Sleep(time.Second / 2)
			_, _ = w.Write(make([]byte, 3000))
			reader.Wait()
			work()
		}, time.Millisecond},
		"reads that outlast the handler": {func(_ http.ResponseWriter, r *http.Request) {
			work()
			go func() { _, _ = io.Copy(io.Discard, r.Body) }()
			time.Sleep(time.Second / 2)
		}, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := agenttest.Limiter(t, guarded)
				client := &slowPeer{httptest.NewRecorder(), 8192}
				httplimit.Handler(l, c.handler).ServeHTTP(client, httptest.NewRequest(http.MethodPost, "/", client))
				time.Sleep(time.Minute)
				if s := l.Stats(); math.Abs(s.Latency.Sum-c.want.Seconds()) > 1e-6 || s.InFlight != 0 {
					t.Errorf("%vs of latency, want %v; %d in flight", s.Latency.Sum, c.want, s.InFlight)
				}
			})
		})
	}
}

func TestHandlerWritesInPiecesLoseNothing(t *testing.T) {
	text := strings.Repeat("0123456789", 10_000)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	target := listen(t, httplimit.Handler(agenttest.Limiter(t, "concurrency: 5"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		file, err := os.Open(path)
		if err != nil {
			t.Error(err)
			return
		}
		defer file.Close()
		w.Header().Set("Content-Length", "300000")
		a, _ := w.Write([]byte(text))
		b, _ := io.WriteString(w, text)
		c, _ := io.CopyN(w, file, 40_000)
		d, _ := io.Copy(w, file)
		if a != len(text) || b != len(text) || c != 40_000 || d != 60_000 {
			t.Errorf("wrote %d, %d, %d and %d", a, b, c, d)
		}
	})))
	resp, err := send(t.Context(), target, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got, err := io.ReadAll(resp.Body); string(got) != text+text+text || err != nil {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

// slowPeer has no deadlines to set, like a writer that is wrapped with no Unwrap.
func TestHandlerFreesAPlaceWhenItCannotEndTheRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := agenttest.Limiter(t, "concurrency: 1")
		body, client := io.Pipe()
		failure := make(chan error)
		go httplimit.Handler(l, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, err := r.Body.Read(make([]byte, 1))
			failure <- err
		})).ServeHTTP(&slowPeer{ResponseWriter: httptest.NewRecorder()}, httptest.NewRequest(http.MethodPost, "/", body))
		time.Sleep(5 * time.Second)
		wantResponse(t, record(httplimit.Handler(l, answerOK()), "/"), 429)
		time.Sleep(10 * time.Second)
		wantResponse(t, record(httplimit.Handler(l, answerOK()), "/"), 200)
		_, _ = client.Write([]byte("x"))
		if err := <-failure; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the read gave %v, so the handler would work on without a place", err)
		}
	})
}

// firstAnswer sends raw text, and returns the first response's status and body.
func firstAnswer(t *testing.T, h http.Handler, request string) string {
	conn, err := net.Dial("tcp", strings.TrimPrefix(listen(t, h), "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, request)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("%d %s", resp.StatusCode, body)
}

func TestHandlerLeavesBodiesAsNetHTTPHasThem(t *testing.T) {
	const post = "POST / HTTP/1.1\r\nHost: x\r\n"
	const expect = post + "Content-Length: 5\r\nExpect: 100-continue\r\n\r\n"
	decline := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		w.(http.Flusher).Flush()
	}
	read := func(w http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 5))
		fmt.Fprint(w, errors.As(err, new(*http.MaxBytesError)), r.Trailer)
	}
	for name, c := range map[string]struct {
		handler       http.HandlerFunc
		request, want string
	}{
		"declined before it is sent": {decline, expect, "403 "},
		"too large to wait for":      {decline, post + "Content-Length: 1000000\r\n\r\n", "403 "},
		"asked for":                  {read, expect, "100 "},
		"over a limit":               {read, post + "Content-Length: 6\r\n\r\n123456", "200 true map[]"},
		"with a trailer":             {read, post + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nSum: 7\r\n\r\n", "200 false map[Sum:[7]]"},
	} {
		if got := firstAnswer(t, httplimit.Handler(agenttest.Limiter(t, guarded), c.handler), c.request); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestHandlerShowsTheFormAndPatternToItsCaller(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("name", "ann")
	_ = form.Close()
	r := httptest.NewRequest(http.MethodPost, "/users/7", &body)
	r.Header.Set("Content-Type", form.FormDataContentType())
	mux := http.NewServeMux()
	mux.HandleFunc("/users/{id}", func(_ http.ResponseWriter, r *http.Request) { _ = r.ParseMultipartForm(1 << 10) })
	httplimit.Handler(agenttest.Limiter(t, guarded), mux).ServeHTTP(httptest.NewRecorder(), r)
	if r.MultipartForm == nil || r.FormValue("name") != "ann" || r.Pattern != "/users/{id}" {
		t.Errorf("form %v, pattern %q", r.MultipartForm, r.Pattern)
	}
}
