package autoscale

import (
	"time"

	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/sim"
)

// scaler is a sim.Law for one run: flyball, in a service that a HorizontalPodAutoscaler resizes.
type scaler struct {
	// cpuTarget is the autoscaler's target utilisation. Zero scales on the recommended replica count instead.
	cpuTarget float64
	startUp   time.Duration // until a new replica is ready
	// history is the offered load in each planning.ForecastStep up to the start. NaN is a gap.
	history []float64

	w        *sim.World
	hpa      hpa
	ready    int             // replicas, which the caller sets for the start
	starting []time.Duration // when each will be ready, earliest first
	// replicaSeconds is what has been used so far, starting or serving.
	replicaSeconds int

	forecaster  *planning.Forecaster
	steps       int
	offered     int64 // at the last step
	recommender planning.Recommender
	recommended int

	// What the autoscaler reads was collected half a sync earlier, for either metric.
	busy    []float64 // each replica's CPU seconds so far
	cpu     float64   // the ready replicas' utilisations, summed
	scraped int       // the recommended count
}

// Start implements sim.Law.
func (s *scaler) Start(w *sim.World) (sim.Limiter, error) {
	s.w, s.forecaster, s.busy = w, planning.NewForecaster(planning.ForecastStep), make([]float64, w.Instances())
	w.Resize(s.ready)
	for _, rate := range s.history {
		s.observe(rate)
	}
	w.Every(planning.ForecastStep, func(time.Duration) {
		s.observe(float64(w.Offered()-s.offered) / planning.ForecastStep.Seconds())
		s.offered = w.Offered()
	})
	w.Every(planning.RecommendEvery, s.recommend)
	w.Every(hpaSync/2, func(now time.Duration) {
		if now%hpaSync == 0 {
			s.collect()
		} else if now > hpaSync {
			s.sync(now)
		}
	})
	w.Every(time.Second, s.startReplicas)
	return sim.Flyball{}.Start(w)
}

func (s *scaler) observe(rate float64) {
	s.forecaster.Observe(time.Unix(0, 0).Add(time.Duration(s.steps)*planning.ForecastStep), rate)
	s.steps++
}

func (s *scaler) recommend(now time.Duration) {
	demand := s.w.Demand()
	demand.Forecast, _ = s.forecaster.Forecast()
	s.recommended = s.recommender.Step(demand, now)
}

func (s *scaler) collect() {
	s.cpu, s.scraped = 0, s.recommended
	for i, before := range s.busy {
		s.busy[i] = s.w.CPUSeconds(i)
		if i < s.ready {
			s.cpu += (s.busy[i] - before) / hpaSync.Seconds()
		}
	}
}

func (s *scaler) sync(now time.Duration) {
	current := s.ready + len(s.starting)
	wish := s.hpa.forCount(s.scraped, current)
	if s.cpuTarget > 0 {
		wish = s.hpa.forUtilisation(s.cpu/float64(s.ready)/s.cpuTarget, s.ready, current)
	}
	next := min(max(s.hpa.settle(wish, current), 1), s.w.Instances())
	for ; current < next; current++ {
		s.starting = append(s.starting, now+s.startUp)
	}
	// Those not yet ready are stopped first.
	s.starting, s.ready = s.starting[:max(0, next-s.ready)], min(s.ready, next)
	s.w.Resize(s.ready)
}

func (s *scaler) startReplicas(now time.Duration) {
	s.replicaSeconds += s.ready + len(s.starting)
	for ; len(s.starting) > 0 && s.starting[0] <= now; s.starting = s.starting[1:] {
		s.ready++
	}
	s.w.Resize(s.ready)
}
