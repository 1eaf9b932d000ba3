package frameworks

import (
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/testkit"
)

// gin lets a handler set the status before the headers, and change it until the first write.
func TestAGinGroupReadsTheAnswerThatIsSent(t *testing.T) {
	gin.SetMode(gin.TestMode)
	const events = "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"}}]}\n\n" +
		"data: {\"choices\":[],\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":200}}\n\ndata: [DONE]\n\n"
	for name, c := range map[string]struct {
		handler gin.HandlerFunc
		status  int
		tokens  float64
		timed   bool
	}{
		"events": {func(c *gin.Context) { c.Data(http.StatusOK, "text/event-stream", []byte(events)) }, http.StatusOK, 300, true},
		"a late error": {func(c *gin.Context) {
			c.Status(http.StatusOK)
			c.String(http.StatusBadGateway, "the model is down")
		}, http.StatusBadGateway, 0, false},
		"no body": {func(c *gin.Context) { c.AbortWithStatus(http.StatusForbidden) }, http.StatusForbidden, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			a, err := agent.New(t.Context(), agent.Config{
				File:       testkit.File(t, "policies: [{name: tokens, rate: 10000/d, burst: 10000, cost: llm_tokens}, {name: model, adapt: {first_token: 1m}}]"),
				Registerer: prometheus.NewRegistry(), Logger: slog.New(slog.DiscardHandler),
			})
			testkit.Must(t, err)
			defer a.Close()
			tokens, model, router := a.Limiter("tokens"), a.Limiter("model"), gin.New()
			router.POST("/", ginLimit(httplimit.Options{Limiters: []*agent.Limiter{tokens, model}}), c.handler)
			answer := httptest.NewRecorder()
			router.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"messages":[{"content":"a prompt of several tokens"}]}`)))
			usage, err := tokens.Usage(agent.Request{})
			testkit.Must(t, err)
			charged, timed := 10000-usage.Remaining, model.Stats().Latency.Sum > 0
			if answer.Code != c.status || math.Abs(charged-c.tokens) > 1 || timed != c.timed {
				t.Errorf("got %d, with %v tokens charged; timed: %v", answer.Code, charged, timed)
			}
		})
	}
}
