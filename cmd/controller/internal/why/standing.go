package why

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/flyball/flyball/internal/keyid"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/internal/verdict"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// lately is how long a refusal for load, which leaves no other trace, counts as the present reason.
const lately = time.Minute

// Standing is how the key stands under one policy.
type Standing struct {
	Policy string `json:"policy"`
	// Key is masked as in the agents' logs. It is empty if the policy has no key.
	Key string `json:"key,omitzero"`
	// Reason is the word in a refusal's Flyball-Reason, or empty if the key is not being refused.
	Reason string `json:"reason,omitzero"`
	// Lately means that Reason is that of a refusal in the last minute, and the next request may pass.
	Lately bool `json:"only_lately,omitzero"`
	// Text says it all in sentences. The first gives the reason.
	Text []string `json:"text"`
	// Allowance is that of the agent with the least left, if they do not share one.
	Allowance *wire.Allowance `json:"allowance,omitzero"`
	// Refused is the latest refusal that any agent remembers.
	Refused *wire.Refusal `json:"last_refusal,omitzero"`
	// Overrides are those that bear on the key.
	Overrides []wire.Override `json:"overrides,omitzero"`
}

// facts are all that is known of the key under one policy.
type facts struct {
	Standing
	// policy is empty if it is only in an agent's own files.
	policy   policy.Policy
	key      string
	params   limiter.Params
	findings []finding
	// barred is an operator's block or pin of the key, and shed their shed.
	barred, shed *wire.Override
}

func standings(q Query, snapshot *wire.Snapshot, findings map[string][]finding, now time.Time) []Standing {
	names := []string{q.Policy}
	if q.Policy == "" {
		names = slices.AppendSeq(slices.Collect(maps.Keys(snapshot.Settings)), maps.Keys(findings))
		slices.Sort(names)
	}
	partial := snapshot.Overrides.Partial(now)
	refusing, others := []Standing{}, []Standing{}
	for _, name := range slices.Compact(names) {
		f := facts{Standing: Standing{Policy: name}, findings: findings[name]}
		if setting := snapshot.Settings[name]; setting != nil && !f.readRules(setting, q.Key) {
			continue
		}
		f.readOverrides(snapshot.Overrides, partial[name], now)
		f.readFindings()
		f.conclude(q)
		switch {
		case f.Reason != "":
			refusing = append(refusing, f.Standing)
		case q.Policy != "" || f.concernsKey():
			others = append(others, f.Standing)
		}
	}
	return append(refusing, others...)
}

// readRules reports false if no request to the policy could have the key.
func (f *facts) readRules(setting *wire.Setting, typed string) bool {
	f.policy, f.params = setting.Policy, setting.Params(1)
	if f.policy.Key.IsZero() {
		return true
	}
	key, err := wire.SpellKey(&f.policy, typed)
	f.key, f.Key = key, wire.MaskKey(key)
	return err == nil
}

func (f *facts) readOverrides(all wire.Overrides, partial []*wire.Override, now time.Time) {
	f.params.Shadow = f.params.Shadow || all.Effect(f.Policy, now).Shadow
	for _, slot := range []string{wire.ShadowSlot(wire.All), wire.ShadowSlot(f.Policy), wire.PinSlot(f.Policy)} {
		if o := all.Active(slot, now); o != nil {
			f.Overrides = append(f.Overrides, *o)
		}
	}
	id := keyid.Of(f.Policy, f.key)
	for _, o := range partial {
		switch {
		case !o.ForKey():
			f.shed = o
		case o.KeyID != id:
			continue
		case f.barred == nil: // a block comes before a pin
			f.barred = o
		}
		f.Overrides = append(f.Overrides, o.Shown())
	}
}

func (f *facts) readFindings() {
	for _, found := range f.findings {
		if a := found.Allowance; a != nil && (f.Allowance == nil || tighter(a, f.Allowance)) {
			f.Allowance = a
		}
		if r := found.Refused; r != nil && (f.Refused == nil || r.Ago < f.Refused.Ago) {
			f.Refused = r
		}
	}
}

// tighter passes over an allowance that is unused, since that agent cannot know the key's plan.
func tighter(a, b *wire.Allowance) bool {
	if (a.Used == 0) != (b.Used == 0) {
		return b.Used == 0
	}
	return a.Remaining < b.Remaining
}

func (f *facts) exception() (rule limiter.Rule, ok bool) {
	rule, ok = f.params.Exceptions[f.params.KeyFor(f.key, netip.Addr{})]
	return rule, ok && f.barred == nil
}

// concernsKey reports whether a policy that is not refusing is worth listing among all the others.
func (f *facts) concernsKey() bool {
	_, excepted := f.exception()
	return excepted || f.barred != nil || f.shed != nil || len(f.findings) > 0 && (f.Key != "" || f.policy.Name == "")
}

// conclude sets Reason and Text.
func (f *facts) conclude(q Query) {
	reason, sentence := f.byRule()
	if sentence == "" {
		reason, sentence = f.byRefusal()
		f.Lately = reason != limiter.Admitted
	}
	if reason != limiter.Admitted {
		f.Reason = reason.String()
	}
	f.Text = append(f.Text, sentence)
	if f.barred == nil || !f.barred.Block {
		f.describeAllowance(q)
	}
	if r := f.Refused; r != nil {
		whose := "Last refused"
		if f.policy.Name != "" && f.Key == "" {
			whose = "The policy has no key. It last refused someone"
		}
		f.Text = append(f.Text, fmt.Sprintf("%s %s ago, for %s, at %s priority.", whose, text.Elapsed(r.Ago), r.Reason, r.Priority))
	}
}

// byRule says what the next request would get, if the rules and the count decide that.
func (f *facts) byRule() (limiter.Reason, string) {
	exception, excepted := f.exception()
	switch {
	case f.params.Shadow:
		return limiter.Admitted, "Not refused: the policy is in shadow."
	case f.barred != nil && f.barred.Pin.PerSecond() == 0:
		return limiter.Blocked, "An operator has blocked the key."
	case excepted && !exception.Unlimited && exception.Rate == 0:
		return limiter.Blocked, "An exception in the policy file blocks the key."
	case f.shed != nil && f.latestReason() == limiter.Shed:
		return limiter.Shed, "An operator is shedding requests below " + f.shed.ShedBelow + " priority."
	case f.Allowance != nil && f.Allowance.Limit == 0:
		return limiter.OverRate, "The rate is zero."
	case f.Allowance != nil && f.Allowance.Remaining < 1:
		return limiter.OverRate, "The allowance is used up."
	}
	return limiter.Admitted, ""
}

// byRefusal leaves out a shed and a key's block, since byRule would have found one that was still in force.
func (f *facts) byRefusal() (limiter.Reason, string) {
	switch latest := f.latestReason(); latest {
	case limiter.OverRate:
		return latest, "A request needed more of the allowance than was then left for its priority."
	case limiter.Blocked:
		if f.params.Networks != nil && !f.params.KeysAreAddresses {
			return latest, "A request came from a network that an exception blocks, or met a block that has since ended."
		}
	case limiter.Overloaded:
		return latest, "The service was overloaded, and its guard refused what it could not answer in time."
	case limiter.OverConcurrency:
		return latest, "Too many requests were in flight at once." + f.describeConcurrency()
	case limiter.QueueFull:
		return latest, "The policy's queue was full."
	case limiter.Expired:
		return latest, "A request waited too long in the policy's queue, or its client gave up."
	case limiter.BadCost:
		return latest, "A request cost more than the whole allowance."
	case limiter.Unavailable:
		return latest, "Redis could not answer, and the policy's fallback is to refuse."
	}
	if f.shed != nil {
		return limiter.Admitted, "Not refused lately, but a request below " + f.shed.ShedBelow + " priority would be shed."
	}
	if len(f.findings) == 0 {
		return limiter.Admitted, "No rule blocks it, and no agent has told of a count or a refusal."
	}
	return limiter.Admitted, "Not being refused."
}

// latestReason is Admitted unless there has lately been a refusal.
func (f *facts) latestReason() limiter.Reason {
	if f.Refused == nil || f.Refused.Ago > lately.Seconds() {
		return limiter.Admitted
	}
	for r := limiter.OverRate; int(r) < verdict.Reasons; r++ {
		if r.String() == f.Refused.Reason {
			return r
		}
	}
	return limiter.Admitted
}

func (f *facts) describeConcurrency() string {
	limit := f.policy.Concurrency
	if f.Allowance != nil {
		limit = cmp.Or(f.policy.Plans[f.Allowance.Plan].Concurrency, limit)
	}
	if limit == 0 {
		return ""
	}
	return fmt.Sprintf(" The cap is %d.", limit)
}

func (f *facts) describeAllowance(q Query) {
	say := func(format string, args ...any) { f.Text = append(f.Text, fmt.Sprintf(format, args...)) }
	exception, excepted := f.exception()
	if exception.Unlimited && excepted {
		say("An exception exempts the key from the rate.")
	}
	if slices.ContainsFunc(f.findings, func(found finding) bool { return found.RedisDown }) {
		say("Redis is not answering some agents, so the policy's fallback decides there.")
	}
	a := f.Allowance
	if a == nil {
		return
	}
	source := "the policy's own limit"
	switch {
	case f.barred != nil:
		source = "an operator's pin"
	case excepted:
		source = "an exception"
	case a.Plan != "":
		source = "plan " + a.Plan
	case slices.ContainsFunc(f.Overrides, func(o wire.Override) bool { return !o.Pin.IsZero() }):
		source = "the policy's pin"
	}
	if a.Limit == 0 {
		say("Nothing is allowed under %s.", source)
		return
	}
	say("%s of %s left under %s; %s used. Whole again in %s.",
		text.Whole(math.Floor(a.Remaining)), text.Whole(math.Floor(a.Limit)), source, text.Whole(math.Ceil(a.Used)), text.Elapsed(math.Ceil(a.Reset)))
	if len(f.findings) > 1 && f.policy.Scope != policy.Redis {
		i := slices.IndexFunc(f.findings, func(found finding) bool { return found.Allowance == a })
		say("Each agent has an allowance of its own. That is the one on %s, of %d.", f.findings[i].agent, len(f.findings))
	}
	if len(f.policy.Plans) > 0 && q.Plan == "" && f.barred == nil && !excepted {
		say("That goes by the plan on which the key was last charged. If it is now on another, name that.")
	}
}
