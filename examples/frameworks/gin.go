package frameworks

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/flyball/flyball/agent/httplimit"
)

// ginLimit limits a route or a group. To limit every route, wrap the engine, which is an http.Handler.
func ginLimit(limits httplimit.Options) gin.HandlerFunc {
	return func(c *gin.Context) {
		outer := c.Writer
		defer func() { c.Writer = outer }()
		admitted := false
		limits.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			writer := ginWriter{outer, w}
			admitted, c.Writer, c.Request = true, writer, r
			c.Next()
			writer.begin()
		})).ServeHTTP(outer, c.Request)
		if !admitted {
			c.Abort()
		}
	}
}

// ginWriter sends the response through the limiter's writer, which so sees streams and slow clients.
type ginWriter struct {
	gin.ResponseWriter
	limited http.ResponseWriter
}

func (w ginWriter) Unwrap() http.ResponseWriter { return w.limited }

func (w ginWriter) WriteHeaderNow() {
	w.begin()
	w.ResponseWriter.WriteHeaderNow()
}

// begin tells the limiter the status only when it is sent. gin sets it before the headers, and may change it.
func (w ginWriter) begin() {
	if !w.Written() {
		w.limited.WriteHeader(w.Status())
	}
}

func (w ginWriter) Write(p []byte) (int, error) {
	w.begin()
	return w.limited.Write(p)
}

func (w ginWriter) WriteString(s string) (int, error) {
	w.begin()
	return io.WriteString(w.limited, s)
}

func (w ginWriter) Flush() {
	w.begin()
	_ = http.NewResponseController(w.limited).Flush()
}

func (w ginWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.limited).Hijack()
}
