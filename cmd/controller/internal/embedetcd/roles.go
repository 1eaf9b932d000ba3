package embedetcd

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/flyball/flyball/internal/wire"
)

// controllerUser is the common name of a member's certificate.
const controllerUser = "flyball-controller"

// roles are those of docs/controller.md. Each has one user of the same name, who has no password.
func roles(prefix string) map[string][]*authpb.Permission {
	on := func(access authpb.Permission_Type, dir string) *authpb.Permission {
		key := strings.TrimSuffix(prefix, "/") + "/" + dir
		return &authpb.Permission{PermType: access, Key: []byte(key), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(key))}
	}
	const read, write = authpb.Permission_READ, authpb.Permission_READWRITE
	return map[string][]*authpb.Permission{
		"root":             nil, // etcd requires it, and gives it everything
		controllerUser:     {on(write, "")},
		"flyball-agent":    {on(read, wire.ControlDir), on(write, wire.AgentsDir)},
		"flyball-operator": {on(read, ""), on(write, wire.OverridesDir), on(write, wire.QuestionsDir), on(write, wire.HistoryDir+"override/")},
	}
}

// enforceRoles adds only what is missing, because each change fails the requests that are in flight.
func (s *Server) enforceRoles(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	ctx = s.asRoot(ctx)
	for name, permissions := range roles(s.config.Cluster.Prefix) {
		if err := s.addRole(ctx, name, permissions); err != nil {
			return err
		}
		if err := s.addUser(ctx, name); err != nil {
			return err
		}
	}
	if s.etcd.Server.AuthStore().IsAuthEnabled() {
		return nil
	}
	_, err := s.etcd.Server.AuthEnable(ctx, &pb.AuthEnableRequest{})
	return err
}

func (s *Server) addRole(ctx context.Context, name string, permissions []*authpb.Permission) error {
	etcd := s.etcd.Server
	role, err := etcd.AuthStore().RoleGet(&pb.AuthRoleGetRequest{Role: name})
	if err != nil {
		if _, err := etcd.RoleAdd(ctx, &pb.AuthRoleAddRequest{Name: name}); err != nil {
			return err
		}
	}
	for _, wanted := range permissions {
		if slices.ContainsFunc(role.GetPerm(), func(held *authpb.Permission) bool { return proto.Equal(held, wanted) }) {
			continue
		}
		if _, err := etcd.RoleGrantPermission(ctx, &pb.AuthRoleGrantPermissionRequest{Name: name, Perm: wanted}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) addUser(ctx context.Context, name string) error {
	etcd := s.etcd.Server
	user, err := etcd.AuthStore().UserGet(&pb.AuthUserGetRequest{Name: name})
	if err != nil {
		_, err = etcd.UserAdd(ctx, &pb.AuthUserAddRequest{Name: name, Options: &authpb.UserAddOptions{NoPassword: true}})
	}
	if err == nil && !slices.Contains(user.GetRoles(), name) {
		_, err = etcd.UserGrantRole(ctx, &pb.AuthUserGrantRoleRequest{User: name, Role: name})
	}
	return err
}
