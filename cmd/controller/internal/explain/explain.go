package explain

import (
	"fmt"
	"strings"

	"github.com/flyball/flyball/internal/ledger"
	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/limiter"
	"github.com/flyball/flyball/policy"
)

// mostListed keeps a long list from burying the rest of a policy.
const mostListed = 5

// account gathers the sentences about one policy. Each of its methods tells of one group of fields.
type account struct {
	*policy.Policy
	params    limiter.Params
	sentences []string
}

// Policy takes a valid policy.
func Policy(p *policy.Policy) (sentences []string) {
	start := wire.Start(*p)
	a := account{Policy: p, params: start.Params(1)}
	if p.Mode == policy.Shadow {
		a.say("Refuses nothing: in shadow mode it only counts what the following would refuse.")
	}
	a.limit()
	a.keys()
	a.plans()
	a.exceptions()
	a.cost()
	a.redis()
	a.adapt()
	a.order()
	a.schedule()
	return a.sentences
}

func (a *account) say(format string, args ...any) {
	a.sentences = append(a.sentences, fmt.Sprintf(format, args...))
}

func (a *account) keys() {
	if a.Key.Kind == policy.FromIP || a.Key.Kind == policy.FromPath {
		a.say("A key is %s.", source(a.Key))
	} else if !a.Key.IsZero() {
		a.say("A key is %s. Requests with none count as one key.", source(a.Key))
	}
	if a.MaxKeys > 0 {
		a.say("An agent remembers at most %s keys.", text.Whole(a.MaxKeys))
	}
	switch {
	case len(a.TrustedProxies) > 0:
		a.say("Believes X-Forwarded-For from %s.", list(each(a.TrustedProxies, written)))
	case a.Key.Kind == policy.FromIP || a.Tenant.Kind == policy.FromIP || a.params.Networks != nil:
		a.say("Trusts no proxy, so behind a load balancer every client has the balancer's address.")
	}
}

func (a *account) cost() {
	switch a.Cost.Kind {
	case policy.LLMTokens:
		a.say("A request is charged an estimate, and then the tokens that the model's answer reports.")
	case policy.ResponseHeader:
		a.say("A request is charged what its answer's %s header reports.", a.Cost.Name)
	}
}

func (a *account) redis() {
	if a.Scope != policy.Redis {
		return
	}
	if a.Shards > 1 {
		a.say("Each allowance is spread over %d Redis keys.", a.Shards)
	}
	fallback := "each agent enforces its share"
	switch {
	case a.Fallback == ledger.FallbackRefuse:
		fallback = "it refuses every request that is not exempt"
	case a.Fallback == ledger.FallbackAdmit && a.CapsKeys():
		fallback = "no rate applies, and each agent allows the whole number in flight"
	case a.Fallback == ledger.FallbackAdmit:
		fallback = "no rate applies"
	}
	a.say("While Redis cannot answer, %s.", fallback)
}

func (a *account) adapt() {
	if a.Adapt == nil {
		return
	}
	var goals []string
	if a.Adapt.P99 > 0 {
		goals = append(goals, fmt.Sprintf("99%% of requests within %v", a.Adapt.P99))
	}
	if a.Adapt.FirstToken > 0 {
		goals = append(goals, fmt.Sprintf("99%% of streams' first tokens within %v", a.Adapt.FirstToken))
	}
	if len(goals) > 0 {
		a.say("Each agent caps its requests in flight to keep %s.", goals[0])
	}
	if a.Adapt.CPU > 0 {
		goals = append(goals, "CPU under "+text.Percent(a.Adapt.CPU))
	}
	if a.Adapt.Queue > 0 && a.Queue.Size > 0 {
		goals = append(goals, fmt.Sprintf("each agent's queue under %v", a.Adapt.Queue))
	} else if a.Adapt.Queue > 0 {
		goals = append(goals, fmt.Sprintf("each agent's requests in flight under %v", a.Adapt.Queue))
	}
	for _, s := range a.Adapt.Signals {
		goals = append(goals, fmt.Sprintf("the signal %s under %v", s.Name, s.Target))
	}
	a.say("A controller moves the rate (%s) to keep %s.", a.DescribeBounds(), join(goals))
}

// order tells who waits, and who is refused first.
func (a *account) order() {
	if a.Queue.Size > 0 {
		a.say("At each agent, up to %s may wait for %v instead of being refused.", text.Count(a.Queue.Size, "request", "requests"), a.Queue.Timeout)
	}
	if !a.Priority.IsZero() {
		a.say("Refuses low priorities first, by %s, which clients must not be able to set.", source(a.Priority))
	}
	if !a.Tenant.IsZero() {
		a.say("Refuses the heaviest tenant first. A tenant is %s.", source(a.Tenant))
	}
}

func (a *account) schedule() {
	for _, e := range a.Schedule {
		var when, changes []string
		if e.Days != nil {
			when = append(when, "on "+join(each(e.Days, written)))
		}
		if !e.From.IsZero() {
			when = append(when, "from "+written(e.From)+" to "+written(e.To))
		}
		if !e.Start.IsZero() {
			when = append(when, "starting "+e.Start.String())
		}
		if !e.End.IsZero() {
			when = append(when, "until "+e.End.String())
		}
		for i, rate := range []policy.Rate{e.Rate, e.MinRate, e.MaxRate} {
			if !rate.IsZero() {
				changes = append(changes, []string{"", "at least ", "at most "}[i]+rate.String())
			}
		}
		a.say("During %s (%s, in %v) the rate is %s.", e.Name, strings.Join(when, ", "), e.Zone.Location(), join(changes))
	}
}
