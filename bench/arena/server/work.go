package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/flyball/flyball/bench/arena/internal/workload"
)

// work is what a service does for one request.
type work func(context.Context) error

func newWork(ctx context.Context, c *config) (work, error) {
	switch c.work {
	case "hash":
		return func(context.Context) error {
			workload.Hash(c.blocks)
			return nil
		}, nil
	case "mixed":
		return func(context.Context) error {
			workload.Hash(c.blocks / 2)
			time.Sleep(workload.MixedWait)
			workload.Hash(c.blocks / 2)
			return nil
		}, nil
	case "allocate":
		return allocating(), nil
	case "query":
		return querying(ctx, c.database)
	}
	return nil, fmt.Errorf("-work: there is no %q", c.work)
}

// allocating decodes a JSON document into maps, and keeps the latest few, so that the garbage
// collector has a live heap to mark.
func allocating() work {
	const items, kept = 1000, 16
	var order []map[string]any
	for i := range items {
		order = append(order, map[string]any{"id": i, "name": "item " + strconv.Itoa(i), "tags": []string{"new", "sale"}})
	}
	document, encodeErr := json.Marshal(order)
	var cache [kept]atomic.Pointer[any]
	var requests atomic.Uint64
	return func(context.Context) error {
		if encodeErr != nil {
			return encodeErr
		}
		var decoded any
		if err := json.Unmarshal(document, &decoded); err != nil {
			return err
		}
		cache[requests.Add(1)%kept].Store(&decoded)
		return json.NewEncoder(io.Discard).Encode(decoded)
	}
}

// querying has PostgreSQL scan and group a table, through a pool.
func querying(ctx context.Context, url string) (work, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s?pool_max_conns=%d&pool_min_conns=%[2]d", url, workload.PoolSize))
	if err != nil {
		return nil, err
	}
	const create = `create table if not exists orders as
		select n as id, n % 100 as customer, n % 997 as amount from generate_series(1, 20000) n;
		analyze orders`
	if _, err := pool.Exec(ctx, create); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		var best int
		return pool.QueryRow(ctx, "select customer from orders group by customer order by sum(amount) desc limit 1").Scan(&best)
	}, nil
}

func (do work) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := do(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, "done\n")
}

// newGRPCServer has one unary method, which takes and returns an empty message.
func newGRPCServer(do work, limit grpc.UnaryServerInterceptor) *grpc.Server {
	info := &grpc.UnaryServerInfo{FullMethod: workload.GRPCPath}
	call := func(ctx context.Context, _ any) (any, error) { return new(emptypb.Empty), do(ctx) }
	method := grpc.MethodDesc{
		MethodName: workload.GRPCMethod,
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request := new(emptypb.Empty)
			if err := decode(request); err != nil {
				return nil, err
			}
			return intercept(ctx, request, info, call)
		},
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(limit))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: workload.GRPCService, Methods: []grpc.MethodDesc{method}}, nil)
	return server
}
