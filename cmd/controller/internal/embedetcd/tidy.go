package embedetcd

import (
	"context"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
)

const (
	tidyEvery = time.Minute
	// tidyTimeout is ample to copy a database as large as the quota.
	tidyTimeout = 5 * time.Minute
	// worthFreeing keeps a small database from being stalled for nothing.
	worthFreeing = 64 << 20
)

// tidy has each member in turn give back the space that compaction has freed. Only the leader does it, which
// is why no two members stall at once. If etcd is full, it lifts the alarm once they have made room.
func (s *Server) tidy(ctx context.Context) error {
	if !s.leads() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	etcd, alarms := s.etcd.Server, s.spaceAlarms()
	if len(alarms) > 0 {
		s.config.Log.Warn("the embedded etcd is full; dropping its history")
	}
	var reachable []string
	for _, member := range s.config.Cluster.others() {
		if blank, err := s.peers.isBlank(ctx, member); err == nil && !blank {
			reachable = append(reachable, member)
		} else if len(alarms) == 0 {
			return nil // with one member away, to stall another is to stall the cluster
		}
	}
	for _, member := range reachable {
		if err := s.peers.ask(ctx, tidyTimeout, member, defragmentPath, new(any)); err != nil || !s.leads() {
			return err
		}
	}
	if err := s.defragment(ctx); err != nil {
		return err
	}
	for _, alarm := range alarms {
		_, err := etcd.Alarm(s.asRoot(ctx), &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) spaceAlarms() []*pb.AlarmMember {
	return slices.DeleteFunc(s.etcd.Server.Alarms(), func(a *pb.AlarmMember) bool { return a.Alarm != pb.AlarmType_NOSPACE })
}

// defragment rewrites this member's file if most of it is free. If etcd is full, it drops all history and does so anyway.
func (s *Server) defragment(ctx context.Context) error {
	etcd := s.etcd.Server
	if err := etcd.LinearizableReadNotify(ctx); err != nil { // a follower may not have heard of the alarm yet
		return err
	}
	full := len(s.spaceAlarms()) > 0
	if full {
		// Physical waits for this member's file alone, even if another member asked first. So each one asks.
		_, err := etcd.Compact(ctx, &pb.CompactionRequest{Revision: etcd.KV().Rev(), Physical: true})
		if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
			return err
		}
	}
	file := etcd.Backend()
	free := file.Size() - file.SizeInUse()
	if free < max(worthFreeing, file.SizeInUse()) && !full {
		return nil
	}
	s.config.Log.Info("defragmenting the embedded etcd", "free_bytes", free)
	return etcd.Defragment()
}
