package routes

import (
	"net/http"
	"strings"
)

// CarriesGRPC reports whether a request has gRPC's content type.
func CarriesGRPC(header http.Header) bool {
	contentType := header.Get("Content-Type")
	return contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+")
}

// IsHealthCheck reports whether a request is a gRPC health check, whose refusal would get a busy server
// restarted. Its target must be spelt to the letter, so that no server could take it for another call.
func IsHealthCheck(method, target string, header http.Header) bool {
	call, ok := strings.CutPrefix(target, "/grpc.health.v1.Health/")
	return ok && (call == "Check" || call == "Watch" || call == "List") && method == http.MethodPost && CarriesGRPC(header)
}
