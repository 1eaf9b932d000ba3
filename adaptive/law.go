// Package adaptive is the control law.
package adaptive

import (
	"time"

	"github.com/flyball/flyball/policy"
)

// Tick is how often the controller steps each Law.
const Tick = time.Second

// Law decides the setting of one policy. It is not safe for concurrent use.
type Law struct{ setting policy.Setting }

// New starts a policy's law. If a setting was published before, by this controller or another,
// the law resumes from it; otherwise pass nil.
func New(p policy.Policy, published *policy.Setting) *Law {
	l := &Law{setting: p.Start()}
	if published != nil {
		lowest, highest := p.Bounds()
		l.setting.SetRate(min(max(published.Rate, lowest), highest))
	}
	return l
}

// Step makes one decision. now is the time since any fixed origin.
func (l *Law) Step(in Input, _ time.Duration) Decision {
	if l.setting.Policy.Shared() {
		l.setting.Census = in.Fleet.Census
	}
	return Decision{Setting: l.setting, Previous: l.setting.Rate, Reason: Fixed}
}
