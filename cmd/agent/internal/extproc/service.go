package extproc

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	procv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/flyball/flyball/cmd/agent/internal/auth"
	"github.com/flyball/flyball/cmd/agent/internal/permits"
	"github.com/flyball/flyball/internal/ends"
)

const (
	// queryKey is the gRPC metadata that has the parameters of /v1/auth. Without it, the routes file picks the policies.
	queryKey = "flyball-query"
	// serviceTimeHeader is in milliseconds, counted from when Envoy had the whole request.
	serviceTimeHeader = "X-Envoy-Upstream-Service-Time"
	// smallBody is the most that a client sends with its headers, without waiting for an acknowledgement.
	smallBody = 14 << 10
)

// Service answers Envoy's streams.
type Service struct {
	procv3.UnimplementedExternalProcessorServer
	gateways *auth.Handler
	keeper   *permits.Keeper
}

// New returns a Service that asks gateways, and ends the permits that it gets with keeper.
func New(gateways *auth.Handler, keeper *permits.Keeper) *Service {
	return &Service{gateways: gateways, keeper: keeper}
}

// Register adds the service to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	procv3.RegisterExternalProcessorServer(server, s)
}

// Process follows one request.
func (s *Service) Process(stream procv3.ExternalProcessor_ProcessServer) error {
	first, err := stream.Recv()
	if err != nil {
		return nil // Envoy has dropped the request
	}
	request := first.GetRequestHeaders()
	if request == nil || first.GetObservabilityMode() {
		return status.Error(codes.FailedPrecondition, "set request_header_mode to SEND, and leave observability_mode off")
	}
	header := readHeaders(request)
	query := strings.Join(metadata.ValueFromIncomingContext(stream.Context(), queryKey), "&")
	a := s.gateways.Ask(stream.Context(), auth.Question{
		Via: "ext_proc", Query: cmp.Or(query, "routes"), Ends: true,
		Hold:   ends.LongestLife, // this end cannot be lost
		Method: header.Get(":method"), Host: header.Get(":authority"), URI: cmp.Or(header.Get(":path"), "/"), Header: header,
	})
	length, err := strconv.Atoi(header.Get("Content-Length"))
	uploads := !request.GetEndOfStream() && (err != nil || length > smallBody)

	end := permits.End{Untimed: true}
	if a.Permit != "" {
		defer func() { s.keeper.End(a.Permit, end) }()
	}
	if a.Status != http.StatusOK {
		return stream.Send(refusal(a))
	}
	if err := stream.Send(&procv3.ProcessingResponse{Response: &procv3.ProcessingResponse_RequestHeaders{RequestHeaders: &procv3.HeadersResponse{}}}); err != nil {
		return err
	}
	next, err := stream.Recv()
	if err != nil {
		return nil
	}
	response := next.GetResponseHeaders()
	if response == nil {
		return status.Error(codes.FailedPrecondition, "set response_header_mode to SEND, and send no bodies or trailers")
	}
	end = endOf(readHeaders(response), uploads)
	return stream.Send(&procv3.ProcessingResponse{Response: &procv3.ProcessingResponse_ResponseHeaders{ResponseHeaders: &procv3.HeadersResponse{}}})
}

// endOf prefers Envoy's measure of the service's time. The agent's own would count a slow upload.
func endOf(response http.Header, uploads bool) permits.End {
	millis, err := strconv.ParseUint(response.Get(serviceTimeHeader), 10, 32)
	if err != nil {
		return permits.End{Untimed: uploads}
	}
	return permits.End{Latency: new(time.Duration(millis) * time.Millisecond)}
}

// readHeaders keeps the pseudo-headers too. Envoy fills in one of a value's two fields, by its version.
func readHeaders(message *procv3.HttpHeaders) http.Header {
	header := http.Header{}
	for _, h := range message.GetHeaders().GetHeaders() {
		header.Add(h.GetKey(), cmp.Or(string(h.GetRawValue()), h.GetValue()))
	}
	return header
}

func refusal(a auth.Answer) *procv3.ProcessingResponse {
	reply := &procv3.ImmediateResponse{
		Status: &typev3.HttpStatus{Code: typev3.StatusCode(a.Status)}, Headers: &procv3.HeaderMutation{}, Body: []byte(a.Body + "\n"), Details: "flyball",
	}
	if a.Misconfigured {
		reply.Status.Code = typev3.StatusCode_InternalServerError
	}
	for name, values := range a.Header {
		value := &corev3.HeaderValue{Key: strings.ToLower(name), RawValue: []byte(strings.Join(values, ", "))}
		reply.Headers.SetHeaders = append(reply.Headers.SetHeaders, &corev3.HeaderValueOption{Header: value})
	}
	return &procv3.ProcessingResponse{Response: &procv3.ProcessingResponse_ImmediateResponse{ImmediateResponse: reply}}
}
