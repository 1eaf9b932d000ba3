package loop

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/wire"
)

// differsAfter is longer than one edit takes to reach every controller that shares a disk, and be published.
const differsAfter = 3 * adaptive.Tick

// differing names, in order, the controllers whose file is not the published one.
func differing(all map[string]wire.Stance) (ids []string) {
	for id, stance := range all {
		if stance.Differs {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// compareFiles makes a lasting mismatch known. While there is one, the controllers that agree with
// etcd say so too, so that a leader which cannot publish its file knows to make way.
func (c *Controller) compareFiles(ctx context.Context) {
	var announced wire.Stance // the zero value is none
	withdraw := func() {}
	defer func() { withdraw() }()
	agreedAt := time.Now()
	for ticks := time.Tick(adaptive.Tick); await(ctx, ticks); {
		c.recallAsStandby()
		own := c.file.latest.Load().Digest
		c.mandate.observe(c.snapshot.Load().File, own)
		stance, _ := c.mandate.stance(own)
		if !stance.Differs {
			agreedAt = time.Now()
		}
		stance.Differs = time.Since(agreedAt) >= differsAfter
		c.noteMismatch(stance.Differs)
		if !stance.Differs && len(differing(c.stances.All())) == 0 {
			stance = wire.Stance{}
		}
		if stance != announced {
			withdraw()
			announced, withdraw = stance, c.announce(ctx, stance)
		}
	}
}

// recallAsStandby takes the leader's word for the last good version of a file that has a mistake.
func (c *Controller) recallAsStandby() {
	if !c.leading.TryLock() {
		return
	}
	defer c.leading.Unlock()
	if published := c.snapshot.Load(); published.File.Digest != c.file.latest.Load().Digest {
		c.file.Recall(published.Settings, c.sources.All())
	}
}

func (c *Controller) announce(ctx context.Context, stance wire.Stance) (withdraw func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	if stance != (wire.Stance{}) {
		running.Go(func() { c.config.Store.Announce(ctx, c.config.ID, stance) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *Controller) noteMismatch(differs bool) {
	switch differed := c.differs.Swap(differs); {
	case differs && !differed:
		c.log.Warn("this controller's policy file is not the one that is published; `controller check --diff` shows how",
			"file", c.config.Files, "published", c.snapshot.Load().File.Origin)
	case differed && !differs:
		c.log.Info("this controller's policy file is now the one that is published")
	}
}
