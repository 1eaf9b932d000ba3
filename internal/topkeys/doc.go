// Package topkeys finds a policy's most refused keys, in fixed memory and without keeping any key whole.
//
// A Sketch samples refusals into a few counters, which hold hashes and masked keys. The agent ends a
// window with Turn, and reports Top only when the list has changed by more than noise, so that steady
// refusals cause no writes to etcd.
package topkeys
