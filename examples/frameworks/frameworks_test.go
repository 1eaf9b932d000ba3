package frameworks

import (
	"bufio"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	echo4 "github.com/labstack/echo/v4"
	"github.com/labstack/echo/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/testkit"
)

// framework serves /settle, which costs 10 and answers 201 "paid"; /events, which sends one event and
// stays open; and /socket, which takes over the connection.
type framework func(httplimit.Options) http.Handler

func withChi(limits httplimit.Options) http.Handler {
	router := chi.NewRouter()
	router.Use(limits.Handler)
	router.Use(middleware.Compress(1))
	router.Get("/settle", func(w http.ResponseWriter, _ *http.Request) {
		httplimit.Settle(w, 10)
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, "paid")
	})
	router.Get("/events", sendEvent)
	router.Get("/socket", takeOver)
	return router
}

func withEcho(limits httplimit.Options) http.Handler {
	router := echo.New()
	router.Use(echo.WrapMiddleware(limits.Handler))
	router.GET("/settle", func(c *echo.Context) error {
		httplimit.Settle(c.Response(), 10)
		return c.String(http.StatusCreated, "paid")
	})
	router.GET("/events", echo.WrapHandler(http.HandlerFunc(sendEvent)))
	router.GET("/socket", echo.WrapHandler(http.HandlerFunc(takeOver)))
	return router
}

func withEcho4(limits httplimit.Options) http.Handler {
	router := echo4.New()
	router.Use(echo4.WrapMiddleware(limits.Handler))
	router.GET("/settle", func(c echo4.Context) error {
		httplimit.Settle(c.Response(), 10)
		return c.String(http.StatusCreated, "paid")
	})
	router.GET("/events", echo4.WrapHandler(http.HandlerFunc(sendEvent)))
	router.GET("/socket", echo4.WrapHandler(http.HandlerFunc(takeOver)))
	return router
}

func withGinGroup(limits httplimit.Options) http.Handler {
	router := gin.New()
	addGinRoutes(router.Group("/", ginLimit(limits)))
	return router
}

func withWholeGin(limits httplimit.Options) http.Handler {
	router := gin.New()
	addGinRoutes(router)
	handler := limits.Handler(router)
	return handler
}

func addGinRoutes(routes gin.IRoutes) {
	routes.GET("/settle", func(c *gin.Context) {
		httplimit.Settle(c.Writer, 10)
		c.String(http.StatusCreated, "paid")
	})
	routes.GET("/events", func(c *gin.Context) {
		c.Stream(func(io.Writer) bool {
			c.SSEvent("greeting", "hello")
			return false
		})
		<-c.Request.Context().Done()
	})
	routes.GET("/socket", gin.WrapF(takeOver))
}

func sendEvent(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "data: hello\n\n")
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// takeOver asserts the interface, as WebSocket libraries do.
func takeOver(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := w.(http.Hijacker).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nhello\n")
	_, _ = io.Copy(io.Discard, conn)
}

func TestFrameworks(t *testing.T) {
	gin.SetMode(gin.TestMode)
	for name, build := range map[string]framework{"chi": withChi, "echo": withEcho, "echo 4": withEcho4, "gin group": withGinGroup, "whole gin": withWholeGin} {
		t.Run(name+" settles", build.testSettle)
		t.Run(name+" events", func(t *testing.T) { build.testStream(t, "/events") })
		t.Run(name+" socket", func(t *testing.T) { build.testStream(t, "/socket") })
	}
}

func (build framework) serve(t *testing.T) (l *agent.Limiter, url string) {
	a, err := agent.New(t.Context(), agent.Config{
		File: testkit.File(t, "policies: [{name: p, rate: 10/h, burst: 10, adapt: {p99: 1m}}]"), Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
	})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = a.Close() })
	l = a.Limiter("p")
	server := httptest.NewServer(build(httplimit.Options{Limiters: []*agent.Limiter{l}}))
	t.Cleanup(server.Close)
	return l, server.URL
}

func (build framework) testSettle(t *testing.T) {
	l, url := build.serve(t)
	for _, want := range []struct {
		status int
		body   string
	}{{http.StatusCreated, "paid"}, {http.StatusTooManyRequests, "request refused by policy p: rate\n"}} {
		response, err := http.Get(url + "/settle")
		testkit.Must(t, err)
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if response.StatusCode != want.status || string(body) != want.body || response.Header.Get("Ratelimit") == "" {
			t.Errorf("got %s, %v and %q", response.Status, response.Header, body)
		}
	}
	if stats := l.Stats(); stats.Latency.Sum == 0 || stats.InFlight != 0 {
		t.Errorf("%v s were timed, and %d are in flight", stats.Latency.Sum, stats.InFlight)
	}
}

func (build framework) testStream(t *testing.T, path string) {
	l, url := build.serve(t)
	response, err := http.Get(url + path)
	testkit.Must(t, err)
	defer response.Body.Close()
	lines, heard := bufio.NewScanner(response.Body), false
	for !heard && lines.Scan() {
		heard = strings.Contains(lines.Text(), "hello")
	}
	// The handler is still running, so only being known for a stream can have freed its place.
	if stats := l.Stats(); !heard || stats.InFlight != 0 || stats.Latency.Sum != 0 {
		t.Errorf("heard %v; %v s were timed, and %d are in flight", heard, stats.Latency.Sum, stats.InFlight)
	}
}
