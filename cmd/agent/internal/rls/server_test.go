package rls_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

func TestBadRequestsAreInvalidAndChargeNothing(t *testing.T) {
	p := start(t, shop)
	noUnit, tooLong := request("shop user=ann k=v,@limit=1"), request("shop user=ann k=v,@limit=1")
	noUnit.Descriptors[1].Limit.Unit, tooLong.Descriptors[1].Limit.UnitMultiplier = 99, wrapperspb.UInt32(1<<32-1)
	for name, req := range map[string]proto.Message{
		"no domain":        request("* user=ann"),
		"no descriptors":   request("shop"),
		"many descriptors": request("shop" + strings.Repeat(" user=ann", 101)),
		"many entries":     request("shop user=ann " + strings.Repeat("k=v,", 33)),
		"large":            request("shop user=ann k=" + strings.Repeat("v", 1<<20)),
		"not a request":    wrapperspb.Bytes([]byte{0xff}),
		"unknown unit":     noUnit,
		"endless period":   tooLong,
	} {
		err := p.conn.Invoke(t.Context(), rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, req, new(rlsv3.RateLimitResponse))
		if status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: %v", name, err)
		}
	}
	p.play("shop user=ann -> OK 1/2")
}

// Envoy takes 60 KiB of headers by default, and admits a request whose call fails.
func TestALongHeaderInSeveralDescriptorsIsStillLimited(t *testing.T) {
	p := start(t, shop)
	p.play("shop*2 user=ann -> OK 0/2")
	resp, err := p.ShouldRateLimit(t.Context(), request("shop user=ann"+strings.Repeat(" path="+strings.Repeat("v", 60<<10), 16)))
	if resp.GetOverallCode() != rlsv3.RateLimitResponse_OVER_LIMIT {
		t.Errorf("got %v, %v", resp.GetOverallCode(), err)
	}
}

func TestAValueThatIsNotUTF8IsStillLimited(t *testing.T) {
	p := start(t, shop)
	raw, err := proto.Marshal(request("shop*2 user=ann# tokens=é"))
	testkit.Must(t, err)
	var req emptypb.Empty
	req.ProtoReflect().SetUnknown(bytes.Replace(raw, []byte("#"), []byte{0xff}, 1))
	for _, want := range []string{"OK", "OVER_LIMIT"} {
		var resp rlsv3.RateLimitResponse
		testkit.Must(t, p.conn.Invoke(t.Context(), rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, &req, &resp))
		if resp.OverallCode.String() != want {
			t.Errorf("got %v, want %s", resp.OverallCode, want)
		}
	}
	p.play("shop user=ann tokens=é -> OK 1/2 97/100")
}

func TestTLSDemandsAClientCertificate(t *testing.T) {
	certs := testserver.NewCerts(t)
	p := start(t, shop, "--rls.cert-file="+certs.CertFile, "--rls.key-file="+certs.KeyFile, "--rls.client-ca-file="+certs.CAFile)
	refused := func(client string) {
		if _, err := p.ShouldRateLimit(t.Context(), request("shop user=ann")); status.Code(err) != codes.Unavailable {
			t.Errorf("a client with %s: %v", client, err)
		}
	}
	refused("no TLS")
	anonymous := certs.TLS()
	anonymous.Certificates = nil
	p.dial(credentials.NewTLS(anonymous))
	refused("no certificate")
	p.dial(credentials.NewTLS(certs.TLS()))
	p.play("shop user=ann -> OK 1/2")
}

func TestDrainFailsHealthChecksAndFinishesCalls(t *testing.T) {
	redis := testserver.StartRedis(t)
	p := start(t, append(redisFlags(redis), shop)...)
	p.play("shop user=ann -> OK 1/2")
	watch, err := grpc_health_v1.NewHealthClient(p.conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "ratelimit"})
	testkit.Must(t, err)
	health := func(want string) {
		t.Helper()
		if resp, err := watch.Recv(); resp.GetStatus().String() != want {
			t.Fatalf("health: %v, %v; want %s", resp, err, want)
		}
	}
	health("SERVING")

	redis.Freeze()
	answer := make(chan string)
	go func() {
		resp, err := p.ShouldRateLimit(t.Context(), request("shop user=bob nothing=x"))
		answer <- fmt.Sprint(resp.GetOverallCode(), err)
	}()
	testserver.Eventually(t, "the call to arrive", func() bool { return strings.Contains(p.page("/metrics"), "unmatched_descriptors_total 1") })
	p.terminate()
	health("NOT_SERVING")
	redis.Thaw()
	if got := <-answer; got != "OK <nil>" {
		t.Errorf("the call in progress got %s", got)
	}
	if exit := p.wait(); exit != 0 { // the open watch must not hold the program for ever
		t.Errorf("exit code %d", exit)
	}
}

func TestMemoryIsFlatPastMaxKeys(t *testing.T) { eachStore(t, testMemoryIsFlat) }

func testMemoryIsFlat(t *testing.T, flags []string) {
	testkit.Slow(t)
	p := start(t, append(flags, shop, "--envoy.max-keys=10000")...)
	p.play("shop*2 user=ann -> OK 0/2")
	req, sent := request("shop"+strings.Repeat(" user=x", 50)+strings.Repeat(" user=x,@limit=2", 50)), 0
	heapAfter := func(keys int) int64 {
		for sent < keys {
			for _, d := range req.Descriptors {
				d.Entries[0].Value, sent = strconv.Itoa(sent), sent+1
			}
			_, err := p.ShouldRateLimit(t.Context(), req)
			testkit.Must(t, err)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	full := heapAfter(50_000)
	more := 1_000_000
	if flags != nil {
		more /= 5 // Redis is slower
	}
	growth := heapAfter(50_000+more) - full
	if t.Logf("the heap grew by %d bytes", growth); growth > 2<<20 {
		t.Error("that is not flat")
	}
	p.play("shop user=ann -> OVER !0/2")
}
