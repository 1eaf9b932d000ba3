package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"

	pb "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/flyball/flyball/internal/testkit"
)

const (
	namespace, group      = "prod", "LIMITS"
	user, password, token = "flyball", "sesame", "granted"
	grpcOffset            = 1000
)

type object = map[string]any

// standIn speaks what a config client needs of Nacos 2's protocol. As Nacos does, it pushes a change
// only to connections that have asked to listen, and forgets those when it restarts.
type standIn struct {
	t      *testing.T
	port   uint64 // of HTTP, which only logs in
	server *grpc.Server

	mu        sync.Mutex
	configs   map[string]string
	streams   map[string]pb.BiRequestStream_RequestBiStreamServer // by peer
	listeners map[string]map[string]bool                          // peers, by data id
}

func startStandIn(t *testing.T, configs map[string]string) *standIn {
	s := &standIn{t: t, configs: configs}
	for range 100 {
		web, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		s.port = uint64(web.Addr().(*net.TCPAddr).Port)
		if s.listen() != nil {
			_ = web.Close()
			continue
		}
		login := &http.Server{Handler: http.HandlerFunc(serveLogin)}
		go func() { _ = login.Serve(web) }()
		t.Cleanup(func() { s.stop(); _ = login.Close() })
		return s
	}
	t.Fatal("found no pair of free ports")
	return nil
}

func serveLogin(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/nacos/v1/auth/users/login" || r.FormValue("username") != user || r.FormValue("password") != password {
		http.Error(w, "unknown user", http.StatusForbidden)
		return
	}
	_ = json.NewEncoder(w).Encode(object{"accessToken": token, "tokenTtl": 18000})
}

func (s *standIn) listen() error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.port+grpcOffset))
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.streams, s.listeners = map[string]pb.BiRequestStream_RequestBiStreamServer{}, map[string]map[string]bool{}
	s.mu.Unlock()
	server := grpc.NewServer()
	pb.RegisterRequestServer(server, s)
	pb.RegisterBiRequestStreamServer(server, s)
	go func() { _ = server.Serve(listener) }()
	s.server = server
	return nil
}

func (s *standIn) stop() { s.server.Stop() }

func payload(kind string, body object) *pb.Payload {
	data, _ := json.Marshal(body)
	return &pb.Payload{Metadata: &pb.Metadata{Type: kind}, Body: &anypb.Any{Value: data}}
}

func peerOf(ctx context.Context) string {
	p, _ := peer.FromContext(ctx)
	return p.Addr.String()
}

func (s *standIn) RequestBiStream(stream pb.BiRequestStream_RequestBiStreamServer) error {
	s.mu.Lock()
	s.streams[peerOf(stream.Context())] = stream
	s.mu.Unlock()
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
	}
}

type configKey struct{ DataID, Group, Tenant, MD5 string }

// textLocked gives "" for a config that does not exist.
func (s *standIn) textLocked(key configKey) string {
	if key.Group != group || key.Tenant != namespace {
		return ""
	}
	return s.configs[key.DataID]
}

func (s *standIn) Request(ctx context.Context, p *pb.Payload) (*pb.Payload, error) {
	var request struct {
		configKey
		ConfigListenContexts []configKey
	}
	if err := json.Unmarshal(p.GetBody().GetValue(), &request); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch kind := p.GetMetadata().GetType(); {
	case kind == "ServerCheckRequest":
		return payload("ServerCheckResponse", object{"resultCode": 200, "connectionId": peerOf(ctx)}), nil
	case kind == "HealthCheckRequest":
		return payload("HealthCheckResponse", object{"resultCode": 200}), nil
	case p.GetMetadata().GetHeaders()["accessToken"] != token:
		return payload("ErrorResponse", object{"resultCode": 500, "errorCode": 403, "message": "user not found"}), nil
	case kind == "ConfigQueryRequest" && s.textLocked(request.configKey) == "":
		return payload("ConfigQueryResponse", object{"resultCode": 500, "errorCode": 300, "message": "config data not exist"}), nil
	case kind == "ConfigQueryRequest":
		return payload("ConfigQueryResponse", object{"resultCode": 200, "content": s.textLocked(request.configKey)}), nil
	case kind == "ConfigBatchListenRequest":
		changed := s.addListenerLocked(peerOf(ctx), request.ConfigListenContexts)
		return payload("ConfigChangeBatchListenResponse", object{"resultCode": 200, "changedConfigs": changed}), nil
	default:
		return nil, fmt.Errorf("the stand-in does not know %s", kind)
	}
}

func (s *standIn) addListenerLocked(client string, keys []configKey) (changed []configKey) {
	for _, key := range keys {
		if s.listeners[key.DataID] == nil {
			s.listeners[key.DataID] = map[string]bool{}
		}
		current := util.Md5(s.textLocked(key)) == key.MD5
		s.listeners[key.DataID][client] = current
		if !current {
			changed = append(changed, key)
		}
	}
	return changed
}

// settled reports whether a client listens to a config, and has last said that it holds the latest.
func (s *standIn) settled(dataID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, current := range s.listeners[dataID] {
		if current {
			return true
		}
	}
	return false
}

// publish deletes the config if the text is empty.
func (s *standIn) publish(dataID, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.configs[dataID] = text
	for client := range s.listeners[dataID] {
		s.listeners[dataID][client] = false
		// The client may have gone.
		_ = s.streams[client].Send(payload("ConfigChangeNotifyRequest", object{"dataId": dataID, "group": group, "tenant": namespace}))
	}
}
