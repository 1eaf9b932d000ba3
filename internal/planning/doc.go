// Package planning looks ahead, for autoscalers. A [Forecaster] predicts a policy's offered load, and
// a [Recommender] turns the load offered now or forecast into a number of replicas.
//
// Neither has any say in a limit. They do no I/O and read no clock, so the controller, the back-test
// and the simulated autoscaler run the same code.
package planning
