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
// is why no two members stall at once. If etcd is full, it drops all history first, and lifts the alarm after.
func (s *Server) tidy(ctx context.Context) error {
	if !s.leads() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	etcd, alarms := s.etcd.Server, s.spaceAlarms()
	if len(alarms) > 0 {
		s.config.Log.Warn("the embedded etcd is full; dropping its history")
		_, err := etcd.Compact(ctx, &pb.CompactionRequest{Revision: etcd.KV().Rev(), Physical: true})
		if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
			return err
		}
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
	if err := s.defragment(); err != nil {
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

// defragment rewrites this member's file if most of it is free, or etcd is full.
func (s *Server) defragment() error {
	file := s.etcd.Server.Backend()
	free := file.Size() - file.SizeInUse()
	if free < max(worthFreeing, file.SizeInUse()) && len(s.spaceAlarms()) == 0 {
		return nil
	}
	s.config.Log.Info("defragmenting the embedded etcd", "free_bytes", free)
	return s.etcd.Server.Defragment()
}
