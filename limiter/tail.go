package limiter

type tail struct {
	count, sum float64
	worst  float64
	gap    float64
	blocks float64
}

func (t *tail) add(latency float64) {
	t.count++
	t.sum += latency
	if latency > t.worst {
		t.worst = latency
	}
	if t.count >= block {
		t.blocks = min(t.blocks+1, 4)
		t.gap += (t.worst - t.sum/t.count - t.gap) / t.blocks
		t.count, t.sum, t.worst = 0, 0, 0
	}
}

func (t *tail) reach(sigma float64) float64 {
	return (t.gap*t.blocks + tailSigmas*sigma*(4-t.blocks)/4) / (t.blocks + (4-t.blocks)/4)
}
