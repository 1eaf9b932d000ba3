package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/flyball/flyball/internal/mirror"
)

const (
	// probeEvery is how often a follower asks etcd for a sign of life, and how long it waits for one.
	probeEvery = 3 * time.Second
	// StaleAfter is longer than a healthy follower ever goes without an update.
	StaleAfter = 2 * probeEvery
	// relistEvery bounds how long an event that etcd failed to send can go unnoticed.
	relistEvery = 10 * time.Minute
)

var (
	errSilent = errors.New("etcd has stopped answering")
	errRelist = errors.New("time to list again")
)

// Follow calls apply with every key under dir, such as ControlDir, and then with each change,
// until ctx ends or the store closes. The calls come from the caller's goroutine and must be quick.
//
// It never resumes a broken watch but lists again. That one rule covers compaction, an expired
// token, and a restore, after which the old revision means something else.
func (s *Store) Follow(ctx context.Context, dir string, apply func(mirror.Update)) {
	s.follow(ctx, dir, true, apply)
}

// follow is Follow. A watch that is not probed sends nothing, and relies on others to give up a silent connection.
func (s *Store) follow(ctx context.Context, dir string, probed bool, apply func(mirror.Update)) {
	_ = s.persist(ctx, "following "+dir, func(ctx context.Context, working func()) error {
		for {
			listing, err := s.List(ctx, dir)
			if err != nil {
				return err
			}
			apply(listing)
			err = s.watch(ctx, dir, listing.Revision, probed, func(update mirror.Update) {
				working()
				apply(update)
			})
			if !errors.Is(err, errRelist) {
				return err
			}
		}
	}) // fails only by being stopped
}

// watch delivers the changes after revision until something goes wrong. It uses the gRPC stream
// itself, because the client's Watcher hides a broken connection by resuming.
func (s *Store) watch(ctx context.Context, dir string, revision int64, probed bool, apply func(mirror.Update)) error {
	client, err := s.connect()
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(clientv3.WithRequireLeader(ctx))
	defer fail(nil)
	defer time.AfterFunc(relistEvery/2+rand.N(relistEvery), func() { fail(errRelist) }).Stop()

	opening := time.AfterFunc(callTimeout, func() { fail(errSilent) })
	// etcd answers no probe of a watch that starts in the future, as revision+1 is for as long as
	// nothing is written. So this starts one early, and receive drops what it has already seen.
	stream, err := openWatch(ctx, client, s.prefix+dir, revision)
	opening.Stop()
	if err == nil {
		var heard atomic.Bool
		if probed {
			go func() { fail(probe(ctx, stream, &heard)) }()
		}
		err = s.receive(stream, revision, func(update mirror.Update) {
			heard.Store(true)
			apply(update)
		})
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, errSilent) {
		s.disconnect(client)
	}
	return err
}

func openWatch(ctx context.Context, client *clientv3.Client, prefix string, from int64) (pb.Watch_WatchClient, error) {
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, err
	}
	return stream, stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{
		CreateRequest: &pb.WatchCreateRequest{
			Key:           []byte(prefix),
			RangeEnd:      []byte(clientv3.GetPrefixRangeEnd(prefix)),
			StartRevision: from,
		},
	}})
}

// probe asks for a sign of life on the watch's own stream: a separate read could be answered by
// another member while this one hangs. It costs etcd no disk read and no round of consensus.
func probe(ctx context.Context, stream pb.Watch_WatchClient, heard *atomic.Bool) error {
	for {
		if err := sleep(ctx, probeEvery); err != nil {
			return err
		}
		if !heard.Swap(false) {
			return errSilent
		}
		// The receiver learns why a send failed.
		_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
	}
}

func (s *Store) receive(stream pb.Watch_WatchClient, listed int64, apply func(mirror.Update)) error {
	for revision := listed; ; {
		response, err := stream.Recv()
		switch {
		case err != nil:
			return err
		case response.CompactRevision != 0:
			return fmt.Errorf("revision %d was compacted", revision)
		case response.Canceled:
			return fmt.Errorf("etcd ended the watch: %s", response.CancelReason)
		}
		var update mirror.Update
		for _, event := range response.Events {
			if event.Kv.ModRevision <= listed {
				continue
			}
			entry := s.entry(event.Kv)
			entry.Deleted = event.Type == mvccpb.DELETE
			update.Entries = append(update.Entries, entry)
			revision = event.Kv.ModRevision
		}
		update.Revision = revision
		apply(update)
	}
}
