package chaos

import (
	"cmp"
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

const (
	prefix      = etcdstore.DefaultPrefix
	leaderKey   = prefix + wire.LeaderKey
	settingsDir = prefix + wire.SettingsDir
	limitsDir   = prefix + wire.LimitsDir
)

// audit reads etcd's whole history for writes by a controller that did not lead. Whenever a
// controller publishes it puts back its own "author", so two authors in one term show a second writer.
type audit struct {
	position
	terms, writes int
}

type position struct {
	revision int64
	led      bool
	// author is zero until the term's first write of it.
	author float64
}

// review catches up with the history.
func (c *cluster) review(ctx context.Context, client *clientv3.Client) error {
	now, err := client.Get(ctx, leaderKey)
	if err == nil && now.Header.Revision < c.audit.revision {
		c.t.Errorf("etcd has gone back from revision %d to %d", c.audit.revision, now.Header.Revision)
	}
	if err != nil || now.Header.Revision <= max(1, c.audit.revision) {
		return err
	}
	for response := range client.Watch(ctx, "/", clientv3.WithPrefix(), clientv3.WithRev(c.audit.revision+1)) {
		if err := response.Err(); err != nil {
			return err
		}
		for _, event := range response.Events {
			if fault := c.audit.see(event); fault != "" {
				c.t.Errorf("revision %d: %s: %s", event.Kv.ModRevision, fault, event.Kv.Value)
			}
		}
		if c.audit.revision >= now.Header.Revision {
			return nil
		}
	}
	return cmp.Or(ctx.Err(), errors.New("the watch ended"))
}

func (a *audit) see(event *clientv3.Event) (fault string) {
	key := string(event.Kv.Key)
	a.revision = event.Kv.ModRevision
	if key == leaderKey {
		if a.led, a.author = event.Kv.Lease != 0, 0; a.led {
			a.terms++
		}
		return ""
	}
	rate, published := rateOf(key, event.Kv.Value)
	if !published {
		return ""
	}
	a.writes++
	if !a.led {
		return "a setting was written with no leader"
	}
	if strings.HasSuffix(key, "/author") {
		if a.author != 0 && a.author != rate {
			return "two controllers wrote in one term"
		}
		a.author = rate
	}
	return ""
}

// rateOf reports false for what is neither a setting nor a limit, and for the campaign's own garbage.
func rateOf(key string, value []byte) (rate float64, published bool) {
	if strings.HasPrefix(key, limitsDir) {
		limit, err := wire.Decode[wire.Limit](value)
		return limit.Rate, err == nil
	}
	setting, err := wire.Decode[wire.Setting](value)
	return setting.Rate, err == nil && key == settingsDir+setting.Policy.Name
}
