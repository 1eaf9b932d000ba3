package autoscale

import (
	"math"
	"slices"
	"time"
)

// The defaults of Kubernetes' HorizontalPodAutoscaler.
const (
	hpaSync          = 15 * time.Second
	hpaTolerance     = 0.1
	hpaStabilisation = 5 * time.Minute
)

// hpa is the arithmetic of a HorizontalPodAutoscaler. In each method, current counts replicas that
// are starting as well as those that are ready.
type hpa struct {
	wishes []int // of the syncs within the stabilisation window
}

// forUtilisation takes the ready replicas' mean over its target.
func (*hpa) forUtilisation(ratio float64, ready, current int) int {
	wanted := int(math.Ceil(ratio * float64(ready)))
	if ratio > 1 {
		// Replicas that are starting count as idle, so that one surge is not answered twice.
		ratio = max(1, ratio*float64(ready)/float64(current))
	}
	if math.Abs(ratio-1) <= hpaTolerance {
		return current
	}
	return wanted
}

// forCount takes an external metric whose target is an average of 1 a replica.
func (*hpa) forCount(metric, current int) int {
	if metric == 0 || math.Abs(float64(metric)/float64(current)-1) <= hpaTolerance {
		return current
	}
	return metric
}

// settle applies the default behaviour: up by at most double or four, and down only to the highest recent wish.
func (h *hpa) settle(wish, current int) int {
	h.wishes = append(h.wishes[max(0, len(h.wishes)+1-int(hpaStabilisation/hpaSync)):], wish)
	if wish >= current {
		return min(wish, max(2*current, current+4))
	}
	return min(slices.Max(h.wishes), current)
}
