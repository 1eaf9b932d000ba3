package limiter

import "math"

const (
	// The slowest of tailBlock requests is near the 99.7th percentile. Aiming that at tailSlack x the
	// budget, and not the 99th at the budget, keeps chance from breaking the objective in any one second.
	tailBlock, tailSlack = 200, 1.15
	// tailBlocks are averaged.
	tailBlocks = 8
	// Before the first block, the slowest is taken to be tailSigmas above the mean.
	tailSigmas = 5
	// The mean is kept under ceilingShare of the budget however tight the tail,
	// so that losing half the capacity does not break the objective.
	ceilingShare = 0.5
)

// tail learns how far the slowest requests lie beyond the mean.
type tail struct {
	count, sum, worst float64 // of the current block
	blocks            float64
	// These are means of logarithms, which one outlier moves little.
	logWorst, logMean float64
}

func (t *tail) add(latency float64) {
	t.count++
	t.sum += latency
	if latency > t.worst {
		t.worst = latency
	}
	if t.count >= tailBlock {
		t.endBlock()
	}
}

func (t *tail) endBlock() {
	worst, mean := math.Log(t.worst+1e-9), math.Log(t.sum/t.count+1e-9)
	if t.blocks = min(t.blocks+1, tailBlocks); t.blocks > 2 {
		worst = min(worst, max(t.logWorst, mean+t.logWorst-t.logMean)+0.5)
	}
	t.logWorst += (worst - t.logWorst) / t.blocks
	t.logMean += (mean - t.logMean) / t.blocks
	t.skip()
}

// skip drops the current block. One that spans the start of an overload says nothing of the tail.
func (t *tail) skip() { t.count, t.sum, t.worst = 0, 0, 0 }

// ceiling is the mean latency at which the slowest requests just fit the budget. It takes load to
// stretch every request alike, as sharing a CPU does. A queue is kinder, and as one forms
// the ratio falls and the ceiling rises to match.
func (t *tail) ceiling(budget, spread float64) float64 {
	ratio := 1 + tailSigmas*spread
	if t.blocks > 0 {
		ratio = math.Exp(t.logWorst - t.logMean)
	}
	return budget * min(ceilingShare, tailSlack/ratio)
}
