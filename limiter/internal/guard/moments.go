package guard

import "math"

// moments sums latencies, in seconds.
type moments struct{ count, sum, sumSq float64 }

func (m *moments) add(latency float64) {
	m.count++
	m.sum += latency
	m.sumSq += latency * latency
}

// mean is positive even if the clock showed no time passing.
func (m *moments) mean() float64 { return max(m.sum/m.count, 1e-9) }

// spread is the standard deviation over the mean.
func (m *moments) spread() float64 {
	if m.sum == 0 {
		return 0
	}
	return math.Sqrt(max(0, m.sumSq*m.count/(m.sum*m.sum)-1))
}

// relative restates the latencies in a unit, so that those of different loads can be pooled.
func (m *moments) relative(unit float64) moments {
	return moments{m.count, m.sum / unit, m.sumSq / (unit * unit)}
}

// blend adds newer latencies, and lets the oldest fade so that about memory are remembered.
func (m *moments) blend(newer moments, memory float64) {
	keep := min(1, max(memory-newer.count, memory/4)/max(m.count, 1))
	*m = moments{m.count*keep + newer.count, m.sum*keep + newer.sum, m.sumSq*keep + newer.sumSq}
}

// fade shrinks a count, so that it covers about the last memory events. It takes a tiny one to
// zero, which would otherwise stick at a denormal number and slow all arithmetic on it.
func fade(count, memory float64) float64 {
	if count < 1e-6 {
		return 0
	}
	return count * (1 - 1/memory)
}

// estimate is a running mean, with the number of requests that it rests on.
type estimate struct{ value, weight float64 }

// blend averages in a mean of count requests. The weight stops at memory, so older ones fade.
func (e *estimate) blend(mean, count, memory float64) {
	e.value += (mean - e.value) * count / (e.weight + count)
	e.weight = min(e.weight+count, memory)
}

// surprise is how many standard errors a mean of count requests lies above the estimate, or below it
// if negative. Latencies are skewed, so it takes the smaller of the difference and the log ratio.
func (e *estimate) surprise(mean, count, spread float64) float64 {
	difference := mean/e.value - 1
	if difference > 0 {
		difference = math.Log1p(difference)
	}
	return difference / (spread * math.Sqrt(1/count+1/e.weight))
}
