// Command grpc is a gRPC server whose calls and streams are limited.
package main

import (
	"context"
	"flag"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"

	"github.com/flyball/flyball/agent"
	"github.com/flyball/flyball/agent/grpclimit"
)

func main() {
	file := flag.String("config.file", "examples/grpc/flyball.yaml", "the policy file")
	addr := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()

	a, err := agent.New(context.Background(), agent.Config{File: *file})
	if err != nil {
		log.Fatal(err)
	}
	defer a.Close()
	listener, err := net.Listen("tcp", *addr)
	if err == nil {
		err = newServer(a).Serve(listener)
	}
	log.Print(err)
}

func newServer(a *agent.Agent) *grpc.Server {
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(a.Limiter("calls"))),
		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(a.Limiter("streams"))),
	)
	reflection.Register(server) // stands for your services
	return server
}
