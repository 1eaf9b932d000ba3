package rls_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	authzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/flyball/flyball/internal/testkit"
)

const samples = "../../../../deploy/envoy/"

// sample reads an Envoy configuration strictly, and validates and returns every message in it,
// those inside a typed_config too.
func sample(t *testing.T, name string) (messages []proto.Message) {
	text, err := os.ReadFile(samples + name)
	testkit.Must(t, err)
	var tree any
	testkit.Must(t, yaml.Unmarshal(text, &tree))
	text, err = json.Marshal(tree)
	testkit.Must(t, err)
	var bootstrap bootstrapv3.Bootstrap
	testkit.Must(t, protojson.Unmarshal(text, &bootstrap))
	testkit.Must(t, protorange.Options{Stable: true}.Range(bootstrap.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			messages = append(messages, m.Interface())
			if checked, ok := m.Interface().(interface{ ValidateAll() error }); ok {
				return checked.ValidateAll()
			}
		}
		return nil
	}, nil))
	return messages
}

func TestRateLimitSampleReachesItsPolicies(t *testing.T) {
	var domain, descriptors string
	for _, m := range sample(t, "ratelimit.yaml") {
		switch m := m.(type) {
		case *filterv3.RateLimit:
			domain = m.Domain
		case *routev3.RateLimit:
			descriptors += " "
		case *routev3.RateLimit_Action_GenericKey:
			descriptors += m.DescriptorKey + "=" + m.DescriptorValue
		case *routev3.RateLimit_Action_RemoteAddress:
			descriptors += ",remote_address=192.0.2.1"
		}
	}
	start(t, "--config.file="+samples+"flyball.yaml").play(domain + descriptors + " -> OK 499/500 19/100")
}

func TestExtAuthzSampleReachesItsPolicies(t *testing.T) {
	p := start(t, "--config.file="+samples+"flyball.yaml")
	for _, m := range sample(t, "ext_authz.yaml") {
		if service, ok := m.(*authzv3.HttpService); ok {
			req, err := http.NewRequest(http.MethodGet, p.url+service.PathPrefix+"/cart?policy=other", nil)
			testkit.Must(t, err)
			req.Header.Set("X-Forwarded-For", "192.0.2.1")
			resp, err := http.DefaultClient.Do(req)
			testkit.Must(t, err)
			resp.Body.Close()
		}
	}
	metrics := p.page("/metrics")
	for _, name := range []string{"site", "per-ip"} {
		if !strings.Contains(metrics, `flyball_requests_admitted_total{policy="`+name+`"} 1`) {
			t.Errorf("the request was not charged to %s", name)
		}
	}
}
