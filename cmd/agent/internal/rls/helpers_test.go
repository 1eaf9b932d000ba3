package rls_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/flyball/flyball/cmd/agent/internal/sidecar"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// program is a running agent, with a client made from Envoy's protobufs.
type program struct {
	rlsv3.RateLimitServiceClient
	t            *testing.T
	conn         *grpc.ClientConn
	url, address string
	log          testkit.Log
	terminate    func()
	wait         func() int
}

func start(t *testing.T, args ...string) *program {
	t.Helper()
	ctx, terminate := context.WithCancel(context.Background())
	web, exit := testserver.FreeAddr(t), make(chan int, 1)
	p := &program{t: t, url: "http://" + web, address: testserver.FreeAddr(t), terminate: terminate, wait: sync.OnceValue(func() int { return <-exit })}
	args = append([]string{"--web.listen-address=" + web, "--rls.listen-address=" + p.address, "--log.level=debug"}, args...)
	go func() { exit <- sidecar.New().Run(ctx, args, io.Discard, &p.log) }()
	t.Cleanup(func() {
		if terminate(); p.wait() != 0 {
			t.Errorf("exit code %d:\n%s", p.wait(), &p.log)
		}
	})
	testserver.Eventually(t, "the agent is ready", func() bool { return len(exit) > 0 || testserver.Answers(p.url+"/-/ready")() })
	p.dial(insecure.NewCredentials())
	return p
}

func (p *program) dial(creds credentials.TransportCredentials) {
	conn, err := grpc.NewClient(p.address, grpc.WithTransportCredentials(creds))
	testkit.Must(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	p.conn, p.RateLimitServiceClient = conn, rlsv3.NewRateLimitServiceClient(conn)
}

func redisFlags(server *testserver.Redis) []string {
	return []string{"--redis.url=" + server.URL, "--redis.timeout=20s"}
}

// eachStore runs a test with counts in memory, and then in Redis.
func eachStore(t *testing.T, test func(t *testing.T, flags []string)) {
	t.Run("memory", func(t *testing.T) { test(t, nil) })
	t.Run("redis", func(t *testing.T) { test(t, redisFlags(testserver.StartRedis(t))) })
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// request reads "DOMAIN[*HITS] KEY=VALUE,... ...". In a descriptor, @hits and @refund set its own
// hits, and @limit an override for each year.
func request(text string) *rlsv3.RateLimitRequest {
	number := func(s string) uint64 { n, _ := strconv.ParseUint(s, 10, 64); return n }
	words := strings.Fields(text)
	domain, hits, _ := strings.Cut(words[0], "*")
	req := &rlsv3.RateLimitRequest{Domain: domain, HitsAddend: uint32(number(hits))}
	for _, word := range words[1:] {
		d := new(ratelimitv3.RateLimitDescriptor)
		for pair := range strings.SplitSeq(word, ",") {
			switch key, value, _ := strings.Cut(pair, "="); key {
			case "@hits", "@refund":
				d.HitsAddend, d.IsNegativeHits = wrapperspb.UInt64(number(value)), key == "@refund"
			case "@limit":
				d.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: uint32(number(value)), Unit: typev3.RateLimitUnit_YEAR}
			default:
				d.Entries = append(d.Entries, &ratelimitv3.RateLimitDescriptor_Entry{Key: key, Value: value})
			}
		}
		req.Descriptors = append(req.Descriptors, d)
	}
	return req
}

func (p *program) call(text string) *rlsv3.RateLimitResponse {
	p.t.Helper()
	resp, err := p.ShouldRateLimit(p.t.Context(), request(text))
	testkit.Must(p.t, err)
	testkit.Must(p.t, resp.ValidateAll())
	return resp
}

// ask gives the overall code, then REMAINING/LIMIT for each descriptor: "!" marks one that is over,
// and "-" one with no limit.
func (p *program) ask(text string) string {
	p.t.Helper()
	resp := p.call(text)
	answer := strings.TrimSuffix(resp.OverallCode.String(), "_LIMIT")
	for _, s := range resp.Statuses {
		answer += map[string]string{"OK": " ", "OVER_LIMIT": " !"}[s.Code.String()]
		switch {
		case s.CurrentLimit != nil:
			answer += fmt.Sprintf("%d/%d", s.LimitRemaining, s.CurrentLimit.RequestsPerUnit)
		case s.LimitRemaining > 0:
			answer += fmt.Sprint(s.LimitRemaining)
		default:
			answer += "-"
		}
	}
	return answer
}

// play sends each line's "REQUEST -> ANSWER", and skips comments.
func (p *program) play(script string) {
	p.t.Helper()
	for line := range strings.Lines(script) {
		if text, want, ok := strings.Cut(line, "->"); ok {
			if got := p.ask(text); got != strings.TrimSpace(want) {
				p.t.Errorf("%s: got %s", strings.TrimSpace(line), got)
			}
		}
	}
}

func (p *program) http(method, path, body string) (status int, answer string) {
	p.t.Helper()
	req, err := http.NewRequest(method, p.url+path, strings.NewReader(body))
	testkit.Must(p.t, err)
	resp, err := http.DefaultClient.Do(req)
	testkit.Must(p.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	testkit.Must(p.t, err)
	return resp.StatusCode, string(text)
}

func (p *program) page(path string) string {
	p.t.Helper()
	_, text := p.http(http.MethodGet, path, "")
	return text
}
