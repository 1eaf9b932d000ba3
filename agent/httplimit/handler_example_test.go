package httplimit_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/policy"
)

func ExampleHandler() {
	a, err := agent.New(context.Background(), agent.Config{Policies: []policy.Policy{
		{Name: "export", Rate: policy.Rate{Count: 1, Period: time.Hour}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	export := httplimit.Handler(a.Limiter("export"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "exported")
	}))

	for range 2 {
		w := httptest.NewRecorder()
		export.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/export", nil))
		fmt.Print(w.Code, " ", w.Body)
	}
	// Output:
	// 200 exported
	// 429 request refused by policy export: rate
}
