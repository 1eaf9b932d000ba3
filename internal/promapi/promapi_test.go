package promapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
)

const answer = `{"status":"success",%s"data":{"resultType":"scalar","result":[1,"7"]}}`

// serve returns a function that sends a query to the handler.
func serve(t *testing.T, handler http.HandlerFunc) func(query string) error {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(api.Config{Address: server.URL + "?tenant=shop"})
	if err != nil {
		t.Fatal(err)
	}
	return func(query string) error {
		_, _, _, err := client.Query(t.Context(), query, time.Time{})
		return err
	}
}

func TestHintsStopOnceTheServerRefusesThem(t *testing.T) {
	var seen []string
	ask := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, r.URL.RawQuery+" "+r.PostFormValue("query"))
		if r.URL.Query().Has("nocache") {
			http.Error(w, `{"error":{"code":400,"message":"Unknown name \"nocache\""}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, answer, "")
	})
	if err := errors.Join(ask("a"), ask("b")); err != nil {
		t.Fatal(err)
	}
	if want := []string{"nocache=1&partial_response=false&tenant=shop a", "tenant=shop a", "tenant=shop b"}; !slices.Equal(seen, want) {
		t.Errorf("the server saw %q, want %q", seen, want)
	}
}

func TestABadQueryThatNamesAHintDoesNotStopThem(t *testing.T) {
	ask := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if query := r.PostFormValue("query"); query != "up" || !r.URL.Query().Has("nocache") {
			http.Error(w, "cannot parse "+query, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, answer, "")
	})
	if ask("nocache{") == nil {
		t.Error("the bad query succeeded")
	}
	if err := ask("up"); err != nil {
		t.Error(err)
	}
}

func TestAnAnswerMarkedPartialIsAnError(t *testing.T) {
	for field, want := range map[string]error{`"isPartial":true,`: ErrPartial, `"isPartial":false,`: nil, "": nil} {
		ask := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, answer, field) })
		if err := ask("up"); !errors.Is(err, want) {
			t.Errorf("with %s: %v, want %v", field, err, want)
		}
	}
}
