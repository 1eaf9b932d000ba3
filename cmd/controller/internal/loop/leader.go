package loop

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/reason"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/store/etcdstore"
)

// makeWayFor is how long a leader that has made way stays out of the election. A standby looks for
// a vacancy several times in it.
const makeWayFor = 2 * time.Second

var errMakingWay = errors.New("handing the lead to a controller that has the published policy file")

// leader is the state of one term. Nothing carries over to the next, since another controller may
// have led in between.
type leader struct {
	*Controller
	term *etcdstore.Term
	// loops is nil until the published settings have been read.
	loops  map[string]*policyLoop
	starts map[string]*wire.Setting // the policies in force, by name, each as it stands before any decision
	files  map[string]wire.Source   // of starts
	// digest is that of the file at the last tick.
	digest  uint64
	journal journal
	failure string // the last one logged
	// refusals are what etcd has been told.
	refusals map[string]string
}

// policyLoop is what the leader remembers of one policy.
type policyLoop struct {
	control    *adaptive.Controller
	decision   wire.Decision
	highlights highlights
}

// run returns why the term should end.
func (l *leader) run(ctx context.Context) error {
	ticker := time.NewTicker(adaptive.Tick)
	defer ticker.Stop()
	for {
		began := time.Now()
		err := l.tick(ctx)
		if ctx.Err() != nil || errors.Is(err, etcdstore.ErrNotLeader) || errors.Is(err, errMakingWay) {
			return err
		}
		l.metrics.tick.Observe(time.Since(began).Seconds())
		l.logFailure(err)
		select {
		case <-ticker.C:
		case <-l.term.Done():
			return etcdstore.ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// logFailure logs a failure once, however many ticks repeat it.
func (l *leader) logFailure(err error) {
	failure := ""
	if err != nil {
		l.metrics.failures.Inc()
		failure = err.Error()
		if failure != l.failure {
			l.log.Error("could not publish", "err", err)
		}
	}
	l.failure = failure
}

// tick decides on every policy, and brings etcd up to date.
func (l *leader) tick(ctx context.Context) error {
	if err := l.followFile(ctx); err != nil {
		return err
	}
	agents, current := l.fleet.Agents()
	settings, decisions := l.decide(agents, current, time.Now())
	l.decided.Store(&decisions)
	written, err := l.term.Publish(ctx, settings, agents...)
	l.metrics.writes.Add(float64(written))
	return errors.Join(err, l.term.Explain(ctx, l.stored.All(), decisions), l.journal.write(ctx, l.term), l.reportFile(ctx))
}

// reportFile stores which file each policy is in, and lets `status`, which reads only etcd, say that an edit has not landed.
func (l *leader) reportFile(ctx context.Context) error {
	if refusals := l.file.Refusals(); !maps.Equal(refusals, l.refusals) {
		if err := l.term.SetRefusals(ctx, refusals); err != nil {
			return err
		}
		l.refusals = refusals
	}
	return l.term.SetSources(ctx, l.sources.All(), l.files)
}

// followFile gives each policy in the file a loop, and keeps the state of those that had one.
func (l *leader) followFile(ctx context.Context) error {
	var published map[string]*wire.Setting
	if l.loops == nil {
		var err error
		published, err = l.published(ctx)
		if err != nil {
			return err
		}
		l.files, err = l.config.Store.Sources(ctx)
		if err != nil {
			return err
		}
		l.file.Recall(published, l.files)
		l.starts = make(map[string]*wire.Setting, len(published))
		for name, setting := range published {
			l.starts[name] = new(wire.Start(setting.Policy))
		}
	}
	starts, err := l.choosePolicies(ctx)
	if err != nil {
		return err
	}
	l.journal.addChanges(l.starts, starts, l.config.ID)
	loops := make(map[string]*policyLoop, len(starts))
	for name := range starts {
		loops[name] = l.loops[name]
		if loops[name] == nil {
			loops[name] = &policyLoop{control: adaptive.NewController(published[name])}
		}
	}
	l.loops, l.starts = loops, starts
	return nil
}

// choosePolicies gives the file's policies or, if the mandate does not allow that, those already in force.
func (l *leader) choosePolicies(ctx context.Context) (map[string]*wire.Setting, error) {
	file, stored := l.file.latest.Load(), l.snapshot.Load().File
	var err error
	if l.loops == nil {
		// The watch may not yet have brought the last leader's last write.
		stored, err = l.config.Store.File(ctx)
		if err != nil {
			return nil, err
		}
	} else if file.Digest != l.digest {
		l.mandate.grant() // an edit of the leader's file is meant to be published
	}
	l.digest = file.Digest
	l.mandate.observe(stored, file.Digest)
	stance, record := l.mandate.stance(file.Digest)
	if record != stored {
		// Before the settings, so that no successor takes the new ones for the old file's.
		if err := l.term.SetFile(ctx, record); err != nil {
			return nil, err
		}
		l.mandate.observe(record, file.Digest)
	}
	if stance.MayPublish {
		l.file.standIn.Store(nil)
		l.files = file.Sources
		return file.Settings, nil
	}
	if l.file.standIn.Swap(new(l.starts)) == nil {
		l.log.Warn("keeping the published policies, which came from another file; edit this controller's file or send it SIGHUP to publish that",
			"file", l.config.Files, "published", record.Origin)
	}
	for _, other := range l.stances.All() {
		if other.MayPublish {
			return nil, errMakingWay
		}
	}
	return l.starts, nil
}

// published is what agents enforce: etcd's value or, where that is lost or garbled, the last good one.
func (l *leader) published(ctx context.Context) (map[string]*wire.Setting, error) {
	stored, err := l.config.Store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	published := maps.Clone(stored.Settings)
	for name, setting := range l.snapshot.Load().Settings {
		published[name] = cmp.Or(published[name], setting).WithLaterSpent(setting)
	}
	return published, nil
}

// decide steps each policy's control. current is whether agents is known to be up to date with etcd.
func (l *leader) decide(agents []etcdstore.Agent, current bool, now time.Time) ([]wire.Setting, map[string]wire.Decision) {
	reports, overrides, sample := entries(agents), l.snapshot.Load().Overrides, l.sampler.latest()
	lost := l.fleet.Unaccounted()
	settings := make([]wire.Setting, 0, len(l.loops))
	decisions := make(map[string]wire.Decision, len(l.loops))
	for name, p := range l.loops {
		inForce := &l.starts[name].Policy
		decided := p.control.Step(adaptive.Input{
			Policy: inForce, Readings: sample.readings(inForce, now), Override: overrides.Effect(name, now),
			Entries: reports[name], Live: len(agents), Lost: lost, Outdated: !current,
		}, now)
		next := explain(decided, now)
		if next.SameAs(p.decision) {
			next.Since = p.decision.Since
		} else if next.Reason != reason.Fixed {
			l.logDecision(name, next, decided.Setting.HasRate())
		}
		if p.highlights.notable(decided, now) {
			l.journal.add(wire.Event{Time: now, Kind: wire.DecisionEvent, Policy: name, Action: string(next.Reason), Text: next.Text})
		}
		p.decision = next
		settings, decisions[name] = append(settings, decided.Setting), next
	}
	return settings, decisions
}

func (l *leader) logDecision(name string, d wire.Decision, hasRate bool) {
	args := []any{"policy", name, "reason", d.Reason}
	if hasRate {
		args = append(args, "rate", d.Rate)
	}
	l.log.Info(d.Text, args...)
}

// entries sorts the reports by policy name.
func entries(agents []etcdstore.Agent) map[string][]adaptive.Entry {
	byName := map[string][]adaptive.Entry{}
	for _, agent := range agents {
		for name, load := range agent.Report.Loads {
			byName[name] = append(byName[name], adaptive.Entry{Agent: agent.ID, Load: load, Revision: agent.RevisionOf(name)})
		}
	}
	return byName
}
