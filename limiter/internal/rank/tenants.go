package rank

import (
	"hash/maphash"
	"time"
)

const (
	// tenantSpan is how far the heaviest tenant sinks: less than a whole priority.
	tenantSpan = 0.96
	// refusedWeight counts refusals towards a tenant's use. At 0 a tenant that floods looks like one
	// that keeps to its share; at 1 the heavier of two floods gets nothing.
	refusedWeight = 0.25
	// A tenant that weighs less than this is not held back at all: it has under half the use of the heaviest.
	ordinary = 0.1
	// tenantSlots is the width of the sketch. Two tenants share both their counters about once in a million.
	tenantSlots = 1024
)

// tenants is a count-min sketch of what each tenant has asked for lately, within its priority.
type tenants struct {
	seed            maphash.Seed
	use             [2][tenantSlots]float64
	total, heaviest [priorities]float64
	lightest        [priorities]float64 // over the last thousand requests or so, as a fraction of the heaviest
	faded           time.Duration
	sinceFade       int
}

// weigh is 1 for the heaviest tenant of a priority and 0 for one that is idle or alone.
func (t *tenants) weigh(name string, p *Place, now time.Duration) float64 {
	// Slow traffic needs longer to show who is heavy.
	if age := now - t.faded; age > time.Second && t.sinceFade > 200 || age > rankMemory {
		t.fade()
		t.faded, t.sinceFade = now, 0
	}
	t.sinceFade++
	hash := maphash.String(t.seed, name) + uint64(p.priority)*(1<<32+1)
	p.slots, p.weighed = [2]uint16{uint16(hash % tenantSlots), uint16(hash >> 32 % tenantSlots)}, true
	use := t.useAt(p)
	if use >= 0.99*t.total[p.priority] {
		return 0
	}
	// The cube keeps ordinary tenants together at the top, well clear of one that floods.
	ratio := min(1, use/t.heaviest[p.priority])
	// While all are alike, within chance, none is held back.
	lightest := &t.lightest[p.priority]
	*lightest = min(ratio, *lightest+0.001)
	return max(0, ratio*ratio*ratio-ordinary) / (1 - ordinary) * min(max((0.7-*lightest)/0.3, 0), 1)
}

func (t *tenants) fade() {
	for _, counters := range [][]float64{t.use[0][:], t.use[1][:], t.total[:], t.heaviest[:]} {
		for i := range counters {
			counters[i] /= 2
		}
	}
}

func (t *tenants) useAt(p *Place) float64 { return min(t.use[0][p.slots[0]], t.use[1][p.slots[1]]) }

func (t *tenants) record(p *Place, cost float64, refused bool) {
	if refused {
		cost *= refusedWeight
	}
	t.use[0][p.slots[0]] += cost
	t.use[1][p.slots[1]] += cost
	t.total[p.priority] += cost
	t.heaviest[p.priority] = max(t.heaviest[p.priority], t.useAt(p))
}
