// Package planning looks ahead, for autoscalers. A [Forecaster] predicts a policy's offered load, and
// a [Recommender] turns the load offered now or forecast into a number of replicas.
//
// Neither has any say in a limit. They do no I/O and read no clock, so the controller, the back-test
// and the simulated autoscaler run the same code.
//
// A forecast is the latest five minutes, plus a blend of the recent level, the trend, and what load
// usually does next at this time of day and week. The blend is fitted to the policy's own past errors.
//
// A replica's capacity is what it admits, extrapolated to the cpu objective, or what it admitted while
// the guard or another signal was the limit, if that is less. While it is unknown, the recommendation is
// the fleet's size, once that has stood for ten minutes. The recommendation does not fall while a signal
// is missing or over its target, or the guard refuses. If more replicas admit no more, as with a shared
// database, the capacity stays as first learned, so that the count does not run away.
package planning
