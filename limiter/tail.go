package limiter

import "math"

type tail struct {
	count, sum        float64
	worst             float64
	logWorst, logMean float64
	blocks            float64
}

func (t *tail) add(latency float64) {
	t.count++
	t.sum += latency
	if latency > t.worst {
		t.worst = latency
	}
	if t.count >= block {
		t.blocks = min(t.blocks+1, tailBlocks)
		worst, mean := math.Log(t.worst+1e-9), math.Log(t.sum/t.count+1e-9)
		if t.blocks > 2 {
			worst = min(worst, max(t.logWorst, mean+t.logWorst-t.logMean)+clip)
		}
		t.logWorst += (worst - t.logWorst) / t.blocks
		t.logMean += (mean - t.logMean) / t.blocks
		t.count, t.sum, t.worst = 0, 0, 0
	}
}

func (t *tail) ceiling(budget, mean, spread float64) float64 {
	worst := mean * (1 + tailSigmas*spread)
	if t.blocks > 0 {
		mean, worst = math.Exp(t.logMean), math.Exp(t.logWorst)
	}
	return min(budget*ceilingShare, max(budget-(worst-mean), budget*mean/worst))
}
