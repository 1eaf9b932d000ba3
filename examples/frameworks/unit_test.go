package frameworks

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/httplimit"
	"github.com/flyball/flyball/internal/testkit"
)

func pay(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }

func TestPayIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// testdata/flyball.yaml: policies: [{name: checkout, rate: 1/m, scope: instance}]
		a, err := agent.New(t.Context(), agent.Config{File: "testdata/flyball.yaml", Registerer: prometheus.NewRegistry()})
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
		handler := httplimit.Handler(a.Limiter("checkout"), http.HandlerFunc(pay))

		for i, want := range []int{200, 429, 200} {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/pay", nil))
			if w.Code != want {
				t.Errorf("request %d: got %d, want %d", i, w.Code, want)
			}
			time.Sleep(40 * time.Second) // takes no real time
		}
	})
}

func TestTheDocsQuoteLinesThatRun(t *testing.T) {
	read := func(file string) string {
		text, err := os.ReadFile(file)
		testkit.Must(t, err)
		return string(text)
	}
	code := read("frameworks_test.go")
	section := regexp.MustCompile(`(?s)### gin, chi and echo\n.*?\n#`).FindString(read("../../docs/library.md"))
	quoted := regexp.MustCompile("\\| `(.*?)`").FindAllStringSubmatch(section, -1)
	if len(quoted) == 0 {
		t.Fatal("found no quotes")
	}
	for _, match := range quoted {
		if !strings.Contains(code, match[1]) {
			t.Errorf("no test has %s", match[1])
		}
	}
}
