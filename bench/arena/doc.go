// Command arena overloads services that do real work, behind flyball and behind its peers, and
// reports what their clients saw. docs/comparison.md has the results.
//
// # Services
//
// Each is a process of its own, started afresh for each trial. Hashing is a fixed number of blocks,
// so a request that is interrupted takes longer.
//
//	hash-1ms, -4ms, -20ms  hash for about that long
//	two-cores              hashes for 8 ms, with GOMAXPROCS=2
//	mixed                  hashes for 1 ms, waits 20 ms, and hashes for 1 ms
//	allocating             decodes and encodes 1,000 JSON objects, beside a live heap
//	grpc                   hashes for 4 ms, behind a unary interceptor
//	postgres               has PostgreSQL group 20,000 rows, through a pgx pool of 8
//	node                   hashes for 4 ms on the event loop, behind a proxy
//	gunicorn               holds one of 8 threads for 10 ms, or every tenth time 100 ms, behind a proxy
//
// The service and its database are pinned to the first core. The load, the proxy, etcd and the controller
// are pinned to the last, which on a machine with two cores is shared with two-cores.
//
// # Peers
//
// They are the real libraries, at the versions in go.mod: failsafe-go's adaptive limiter, go-zero's shedder,
// Kratos's BBR (aegis) and go-concurrency-limits' Vegas. None takes a latency target. They refuse with a bare
// status, which costs less than flyball's refusal. Their proxy is a pooled httputil.ReverseProxy.
//
// All are at their defaults but for two CPU thresholds. go-zero (90%) and aegis (80%) read CPU as a share of all
// the cgroup's cores, through an average that takes over ten seconds to rise, and so would refuse nothing here.
// Each threshold is multiplied by the service's share of the cores, and by how far the average can rise during
// the calm. That lets them act early, but may make them refuse in the calm. With -calm 60s, only the first
// correction is left.
//
// # Trials
//
// Arrivals are Poisson, whatever became of those before, and latency counts from when each was due. Clients
// never retry or hang up. Past 4,000 outstanding, a request fails unsent. A row says so if over 1% were sent late.
//
// Capacity is what the service answers with no limiter, to clients that ask again at once. Machines drift, so it
// is the mean of measurements before and after. An overload is half of capacity, then 2 or 5 times it, then half
// again. Goodput is the requests due in the overload and served within the target; gunicorn's count by their work.
// The p99 is of those not refused, and one with no answer counts as waiting until the trial ended.
//
// A service has collapsed, and is killed, if goodput is under 10% in the overload's last second, or a second
// sooner with over 2 s of work in hand. An embedded limiter refuses with the service's own CPU; that cost is
// shown, and is not taken off the loss. The simulated figure is a mean of ten seeds, given the measured capacity,
// the cost of a refusal and how the service is built; nothing is fitted.
//
// Neighbours are a 10 ms and a 1 s endpoint on gunicorn's threads, with targets of 200 ms and 3 s. The quick one
// gets 100 requests a second, and the slow one 5 times what the other 7 threads can serve.
//
// Gateways run the configurations in deploy/, with a relay that drops the ends that are lost. To halve capacity,
// Node hashes twice as much, and only half of gunicorn's threads can work.
package main
