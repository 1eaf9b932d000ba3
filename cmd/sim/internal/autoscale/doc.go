// Package autoscale compares two ways of scaling a simulated service that flyball protects: on CPU,
// and on the recommended replica count.
//
// Compare plays one Load twice. In each run a scaler resizes the service by the arithmetic of
// Kubernetes' HorizontalPodAutoscaler, and new replicas take a while to start. The runs differ only
// in the metric that it follows. Each Outcome has what was refused, and the replica hours spent.
package autoscale
