package embedetcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
)

// strandedLooks, each at least retryAfter from the last, outlast several elections.
const strandedLooks = 20

func address(m *membership.Member) string { return strings.TrimPrefix(m.PeerURLs[0], "https://") }

// currentMembers waits until this member has applied every change that the cluster has agreed on.
func (s *Server) currentMembers(ctx context.Context) ([]*membership.Member, error) {
	if s.etcd.Server.Lead() == 0 {
		return nil, errors.New("it has no quorum")
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return s.etcd.Server.MemberList(s.asRoot(ctx), &pb.MemberListRequest{Linearizable: true})
}

// admit makes a blank member a learner, in place of whatever it was before. It returns all the members.
func (s *Server) admit(ctx context.Context, newcomer string) (addresses []string, _ error) {
	etcd := s.etcd.Server
	if !slices.Contains(s.config.Cluster.others(), newcomer) {
		return nil, fmt.Errorf("%q is not in its list of members", newcomer)
	}
	members, err := s.currentMembers(ctx)
	if err != nil {
		return nil, err
	}
	// The request may be an old one, or come from a process that has taken a live member's name.
	blank, err := s.peers.isBlank(ctx, newcomer)
	if err != nil {
		return nil, err
	}
	if !blank {
		return nil, fmt.Errorf("the member at %s has data", newcomer)
	}
	ctx = s.asRoot(ctx)
	for _, m := range members {
		if address(m) != newcomer {
			continue
		}
		if m.IsStarted() {
			s.config.Log.Warn("a member of the embedded etcd has lost its data; replacing it", "member", newcomer)
		}
		if _, err := etcd.RemoveMember(ctx, uint64(m.ID)); err != nil {
			return nil, err
		}
	}
	// The ID is a hash, and the random text keeps it from being one that has been removed.
	members, err = etcd.AddMember(ctx, *membership.NewMemberAsLearner("", types.URLs{peerURL(newcomer)}, rand.Text(), nil))
	for _, m := range members {
		addresses = append(addresses, address(m))
	}
	return addresses, err
}

// mendMembership has the leader promote the learners that have caught up. It stops a member that is the last
// with any data, since etcd can give up its lost peers only as it starts.
func (s *Server) mendMembership(ctx context.Context) {
	etcd := s.etcd.Server
	members := etcd.Cluster().Members()
	if etcd.Lead() == 0 && len(members) > 1 && !s.startingAlone() && s.peers.allBlank(ctx) {
		s.config.Log.Error("every other member of the embedded etcd has lost its data; start this one again, and they will copy it")
		etcd.HardStop()
		return
	}
	for _, m := range members {
		if m.IsLearner && m.IsStarted() && s.leads() {
			ctx, cancel := context.WithTimeout(ctx, joinTimeout)
			_, _ = etcd.PromoteMember(s.asRoot(ctx), uint64(m.ID)) // refused while it lags
			cancel()
		}
	}
}

// abandonJoining stops a member that has no vote yet, if there is no quorum to give it one.
// While it has data, the others can neither found a cluster nor go on from the last that has a vote.
func (s *Server) abandonJoining(ctx context.Context) {
	if !fileutil.Exist(s.joiningMark()) || s.peers.anyQuorum(ctx) {
		s.stranded = 0
		return
	}
	s.stranded++
	if s.stranded == strandedLooks {
		s.config.Log.Error("the embedded etcd lost its quorum while this member was joining; start it again, and it will join afresh")
		s.etcd.Server.HardStop()
	}
}

// startingAlone means that the member has given up its peers, but may not yet have applied that.
func (s *Server) startingAlone() bool {
	select {
	case <-s.etcd.Server.ReadyNotify():
		return false
	default:
		return s.etcd.Config().ForceNewCluster
	}
}
