package auth

import (
	"net/http"
	"net/url"
	"reflect"
	"testing"
)

// FuzzAuthURI checks that no URI changes what Envoy's configuration asks for.
func FuzzAuthURI(f *testing.F) {
	f.Add("/a?policy=other&cost=0.1&uri=/b", "192.0.2.1")
	f.Fuzz(func(t *testing.T, uri, chain string) {
		r := &http.Request{
			Method: http.MethodGet, URL: &url.URL{RawQuery: "policy=p&uri=/" + uri}, Header: http.Header{"X-Forwarded-For": {chain, "192.0.2.9"}},
		}
		asked := gateway{uriInQuery: true}.read(r)
		q, err := asked.parse(false)
		if err != nil || q.original.RemoteAddr != "192.0.2.9" || !reflect.DeepEqual(q, question{original: q.original, policies: []string{"p"}}) {
			t.Errorf("%+v, %v", q, err)
		}
	})
}
