package sim

import (
	"errors"
	"time"

	"github.com/flyball/flyball/adaptive"
	"github.com/flyball/flyball/internal/planning"
	"github.com/flyball/flyball/internal/reason"
)

// Autoscaled is Flyball in a fleet that a HorizontalPodAutoscaler resizes, up to Service.Instances.
// Of a Result it is the counts that hold: the timeline's capacity and CPU are those of the largest fleet.
type Autoscaled struct {
	// CPU is the autoscaler's target utilisation. Zero scales on the recommended replica count instead.
	CPU float64
	// Replicas is the size of the fleet at the start, and StartUp how long a new one takes to be ready.
	Replicas int
	StartUp  time.Duration
	// History is the offered load in each planning.ForecastStep up to the start. NaN is a gap.
	History []float64
}

// scaler is Autoscaled at work.
type scaler struct {
	Autoscaled
	*fleet
	hpa      hpa
	starting []time.Duration // when each will be ready, earliest first

	forecaster  *planning.Forecaster
	steps       int
	offered     int64 // at the last step
	recommender planning.Recommender
	recommended int

	// What the autoscaler reads was collected up to one sync earlier, for either metric.
	busy    []float64
	cpu     float64
	scraped int
}

// Start implements Law.
func (a Autoscaled) Start(w *World) (Limiter, error) {
	if a.Replicas < 1 || a.Replicas > w.Instances() || len(w.shares) > 0 || len(w.endpoints) > 1 {
		return nil, errors.New("an autoscaled fleet starts with from 1 to Service.Instances replicas, and has no skew and one endpoint")
	}
	w.serving = a.Replicas
	d, err := Flyball{}.deploy(w)
	if err != nil {
		return nil, err
	}
	s := &scaler{Autoscaled: a, fleet: d[0], forecaster: planning.NewForecaster(planning.ForecastStep), busy: make([]float64, w.Instances())}
	for _, rate := range a.History {
		s.observe(rate)
	}
	w.Every(planning.ForecastStep, func(time.Duration) {
		s.observe(float64(w.main.counts.Offered-s.offered) / planning.ForecastStep.Seconds())
		s.offered = w.main.counts.Offered
	})
	w.Every(planning.RecommendEvery, s.recommend)
	w.Every(hpaSync, s.collect)
	w.repeat(hpaSync*3/2, hpaSync, s.sync)
	w.Every(time.Second, s.startReplicas)
	return d, nil
}

func (s *scaler) observe(rate float64) {
	s.forecaster.Observe(time.Unix(0, 0).Add(time.Duration(s.steps)*planning.ForecastStep), rate)
	s.steps++
}

func (s *scaler) recommend(now time.Duration) {
	tally := s.tally()
	forecast, _ := s.forecaster.Forecast()
	s.recommended = s.recommender.Step(planning.Demand{
		Policy: &s.policy, Agents: tally.Census.Agents, Load: tally.Total, Readings: adaptive.Values(s.readings),
		Reason: reason.Reason(s.status.Reason), Signal: s.status.Signal, Forecast: forecast,
	}, now)
}

func (s *scaler) collect(time.Duration) {
	s.cpu, s.scraped = 0, s.recommended
	for i, before := range s.busy {
		if s.busy[i] = s.w.CPUSeconds(i); i < s.w.serving {
			s.cpu += (s.busy[i] - before) / hpaSync.Seconds()
		}
	}
}

func (s *scaler) sync(now time.Duration) {
	ready := s.w.serving
	current := ready + len(s.starting)
	wish := s.hpa.forCount(s.scraped, current)
	if s.CPU > 0 {
		wish = s.hpa.forUtilisation(s.cpu/float64(ready)/s.CPU, ready, current)
	}
	next := min(max(s.hpa.settle(wish, current), 1), len(s.agents))
	for ; current < next; current++ {
		s.starting = append(s.starting, now+s.StartUp)
	}
	// Those not yet ready go first. One that is stopped finishes its requests.
	s.starting, s.w.serving = s.starting[:max(0, next-ready)], min(ready, next)
}

func (s *scaler) startReplicas(now time.Duration) {
	w := s.w
	w.result.ReplicaSeconds += w.serving + len(s.starting)
	for ; len(s.starting) > 0 && s.starting[0] <= now; s.starting = s.starting[1:] {
		a := &s.agents[w.serving]
		*a = agent{}
		if err := s.configure(a); err != nil {
			w.err = err
		}
		s.exporter.instances[w.serving].series = nil
		w.serving++
	}
}
