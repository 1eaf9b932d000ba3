package sidecar_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	procv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// exchange is one request as Envoy's ext_proc filter puts it to the agent, by Envoy's documentation.
type exchange struct {
	t       *testing.T
	stream  procv3.ExternalProcessor_ProcessClient
	reset   func()
	refusal *procv3.ImmediateResponse
}

// startProcessor runs an agent, and returns a function that sends it a request's headers. A POST has a body to come.
func startProcessor(t *testing.T, flags ...string) (*running, func(query, method string, headers ...string) *exchange) {
	address := testserver.FreeAddr(t)
	a := start(t, append(flags, "--rls.listen-address="+address)...)
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return a, func(query, method string, headers ...string) *exchange {
		ctx, reset := context.WithCancel(t.Context())
		if query != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "flyball-query", query)
		}
		stream, err := procv3.NewExternalProcessorClient(conn).Process(ctx)
		testkit.Must(t, err)
		e := &exchange{t: t, stream: stream, reset: reset}
		request := headerMessage(append(headers, ":method", method, ":authority", "shop.test", ":path", "/pay?\xff", "x-forwarded-for", "192.0.2.1")...)
		request.EndOfStream = method != "POST"
		reply := e.send(&procv3.ProcessingRequest{Request: &procv3.ProcessingRequest_RequestHeaders{RequestHeaders: request}})
		e.refusal = reply.GetImmediateResponse()
		if e.refusal == nil && reply.GetRequestHeaders() == nil {
			t.Fatalf("the request's headers got %v", reply)
		}
		return e
	}
}

func headerMessage(pairs ...string) *procv3.HttpHeaders {
	all := &corev3.HeaderMap{}
	for i := 0; i < len(pairs); i += 2 {
		all.Headers = append(all.Headers, &corev3.HeaderValue{Key: pairs[i], RawValue: []byte(pairs[i+1])})
	}
	return &procv3.HttpHeaders{Headers: all}
}

func (e *exchange) send(message *procv3.ProcessingRequest) *procv3.ProcessingResponse {
	testkit.Must(e.t, e.stream.Send(message))
	reply, err := e.stream.Recv()
	testkit.Must(e.t, err)
	return reply
}

// respond sends the response's headers, after which Envoy closes the stream.
func (e *exchange) respond(headers ...string) {
	e.t.Helper()
	e.expect(0)
	response := headerMessage(append(headers, ":status", "200")...)
	if reply := e.send(&procv3.ProcessingRequest{Request: &procv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: response}}); reply.GetResponseHeaders() == nil {
		e.t.Errorf("the response's headers got %v", reply)
	}
	testkit.Must(e.t, e.stream.CloseSend())
	if _, err := e.stream.Recv(); !errors.Is(err, io.EOF) {
		e.t.Errorf("the stream ended with %v", err)
	}
}

// expect takes zero for an admission.
func (e *exchange) expect(status int) *exchange {
	e.t.Helper()
	if int(e.refusal.GetStatus().GetCode()) != status {
		e.t.Fatalf("got %v, want the status %d", e.refusal, status)
	}
	return e
}

func TestExtProcHoldsAPlaceUntilTheResponse(t *testing.T) {
	routes := testkit.File(t, "{version: 1, routes: [{host: shop.test, path: /pay, policies: [site]}]}")
	a, ask := startProcessor(t, "--config.file="+testkit.File(t, endsPolicies), "--auth.routes-file="+routes)
	first := ask("policy=site", "GET")
	refusal := ask("", "GET").expect(429).refusal
	testkit.Must(t, refusal.ValidateAll())
	if text := refusal.GetHeaders().String(); !strings.Contains(text, "retry-after") || !strings.Contains(text, "concurrency") {
		t.Errorf("refused with %s", text)
	}
	first.respond("x-envoy-upstream-service-time", "0")
	if sum := a.metric(t, `request_duration_seconds_sum{policy="site"}`); a.metric(t, siteTimed) != 1 || sum > 0.5 {
		t.Errorf("want one latency, and Envoy's; the sum is %v", sum)
	}
	ask("", "POST", "content-length", "10").respond()

	// None of these says how long the service took.
	ask("", "POST").respond()
	ask("", "GET").expect(0).reset()
	a.await(t, siteInFlight, 0)
	testkit.Must(t, ask("", "GET").expect(0).stream.CloseSend())
	a.await(t, siteInFlight, 0)
	if timed := a.metric(t, siteTimed); timed != 2 {
		t.Errorf("%v latencies", timed)
	}
	ask("polcy=site", "GET").expect(500)
}

func TestExtProcSamples(t *testing.T) {
	const dir = "../../../../deploy/envoy/"
	read := func(name string, into any) {
		text, err := os.ReadFile(dir + name)
		testkit.Must(t, err)
		testkit.Must(t, yaml.Unmarshal(text, into))
	}
	decode := func(tree any, into proto.Message) {
		text, err := json.Marshal(tree)
		testkit.Must(t, err)
		testkit.Must(t, protojson.Unmarshal(text, into))
	}
	var tree any
	var bootstrap bootstrapv3.Bootstrap
	var manager managerv3.HttpConnectionManager
	read("ext_proc.yaml", &tree)
	decode(tree, &bootstrap)
	testkit.Must(t, bootstrap.ValidateAll())
	testkit.Must(t, bootstrap.StaticResources.Listeners[0].FilterChains[0].Filters[0].GetTypedConfig().UnmarshalTo(&manager))

	var istio struct {
		Spec struct {
			Patches []struct{ Patch struct{ Value any } } `yaml:"configPatches"`
		}
	}
	var patched managerv3.HttpFilter
	read("istio.yaml", &istio)
	decode(istio.Spec.Patches[0].Patch.Value, &patched)

	a, ask := startProcessor(t, "--config.file="+dir+"flyball.yaml")
	for _, filter := range []*managerv3.HttpFilter{manager.HttpFilters[0], &patched} {
		var config filterv3.ExternalProcessor
		testkit.Must(t, filter.GetTypedConfig().UnmarshalTo(&config))
		testkit.Must(t, config.ValidateAll())
		if config.ProcessingMode.ResponseHeaderMode != filterv3.ProcessingMode_SEND {
			t.Errorf("the mode is %v", config.ProcessingMode)
		}
		ask(config.GrpcService.InitialMetadata[0].Value, "GET").respond()
	}
	a.await(t, `requests_admitted_total{policy="site"}`, 2)
	a.await(t, `requests_admitted_total{policy="per-ip"}`, 2)
}

func TestEnvoyGatewaySample(t *testing.T) {
	file, err := os.Open("../../../../deploy/envoy/envoy-gateway.yaml")
	testkit.Must(t, err)
	defer file.Close()
	var sample struct {
		Spec struct {
			ExtProc []struct {
				FailOpen bool                      `yaml:"failOpen"`
				Timeout  time.Duration             `yaml:"messageTimeout"`
				Mode     map[string]map[string]any `yaml:"processingMode"`
			} `yaml:"extProc"`
		}
	}
	testkit.Must(t, yaml.NewDecoder(file).Decode(&sample))
	// The service needs both sets of headers and no body, and a request may wait in a queue for most of a second.
	headersOnly := map[string]map[string]any{"request": {}, "response": {}}
	if p := sample.Spec.ExtProc; len(p) != 1 || !p[0].FailOpen || p[0].Timeout < time.Second || !reflect.DeepEqual(p[0].Mode, headersOnly) {
		t.Errorf("the sample has %+v", p)
	}
}
