// Package reason names why a decision of the control law came out as it did. The same words are
// stored in etcd and shown in logs, status, the console and the simulator's reports.
package reason
