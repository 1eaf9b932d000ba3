package etcdstore

import (
	"context"
	"strings"

	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/policy"
)

// Settings returns the published settings by policy name, each with its latest limit, for a
// successor to resume from. A value that does not decode is logged and left out.
func (s *Store) Settings(ctx context.Context) (map[string]wire.Setting, error) {
	listing, err := s.List(ctx, ControlDir)
	if err != nil {
		return nil, err
	}
	limits := Limits(listing)
	return decodeAll(s, listing, SettingsDir, func(e Entry) (wire.Setting, error) {
		setting, err := wire.Decode[wire.Setting](e.Value)
		limit := limits[setting.Policy.Name]
		if err != nil || limit.Revision < e.Revision {
			return setting, err
		}
		joined, err := Join(&setting.Policy, limit)
		if err != nil {
			s.refuse(limit, err)
			return setting, nil
		}
		return joined, nil
	}), nil
}

// Limits picks the latest value of each key in LimitsDir, by policy name. One that is older than
// its policy's entry in SettingsDir does not count: that entry has a limit of its own.
func Limits(batch Batch) map[string]Entry {
	limits := map[string]Entry{}
	for _, entry := range batch.Entries {
		if name, found := strings.CutPrefix(entry.Key, LimitsDir); found && !entry.Deleted {
			limits[name] = entry
		}
	}
	return limits
}

// Join gives the setting that an entry of LimitsDir makes of a policy.
func Join(p *policy.Policy, entry Entry) (wire.Setting, error) {
	limit, err := wire.Decode[wire.Limit](entry.Value)
	if err != nil {
		return wire.Setting{}, err
	}
	return wire.Join(p, limit)
}

func readAll[T any](ctx context.Context, s *Store, dir string, decode func(Entry) (T, error)) (map[string]T, error) {
	listing, err := s.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	return decodeAll(s, listing, dir, decode), nil
}

func decodeAll[T any](s *Store, listing Batch, dir string, decode func(Entry) (T, error)) map[string]T {
	records := map[string]T{}
	for _, entry := range listing.Entries {
		name, found := strings.CutPrefix(entry.Key, dir)
		if !found {
			continue
		}
		if record, err := decode(entry); err != nil {
			s.refuse(entry, err)
		} else {
			records[name] = record
		}
	}
	return records
}

func (s *Store) refuse(entry Entry, err error) {
	s.log.Warn("refused a value in etcd", "key", s.prefix+entry.Key, "err", err)
}
