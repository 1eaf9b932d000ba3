package sim

import "time"

// SlowClients take time to send their requests or to read the answers. Such a request is in flight
// meanwhile but holds no worker, and the time counts against no objective, deadline or timeout.
type SlowClients struct {
	// Share is the fraction of requests that are slow. Zero means all of them.
	Share float64
	// Upload comes between admission and the work, and Download after the work and the dependency.
	Upload, Download time.Duration
}

// includes decides from a request's luck, so that it is slow under every law and on every retry.
func (s *SlowClients) includes(luck uint64) bool {
	const golden = 0x9E3779B97F4A7C15 // mixes the bits, which also decide the work
	return s.Upload+s.Download > 0 && (s.Share == 0 || float64(luck*golden) < s.Share*(1<<64))
}

// clientTime is how long a request waits for its own client.
func (r *Request) clientTime() time.Duration {
	if !r.slow {
		return 0
	}
	s := &r.endpoint.part.Clients.Slow
	return s.Upload + s.Download
}

// upload reports whether an admitted request must wait for its body. If so, it is served afterwards.
func (w *World) upload(r *Request) bool {
	length := r.endpoint.part.Clients.Slow.Upload
	if !r.slow || length == 0 {
		return false
	}
	w.awaitClient(r, length, w.serve)
	return true
}

// download answers a request, once its client has read the answer.
func (w *World) download(r *Request) {
	if length := r.endpoint.part.Clients.Slow.Download; r.slow && length > 0 {
		w.awaitClient(r, length, w.answer)
	} else {
		w.answer(r)
	}
}

func (w *World) awaitClient(r *Request, length time.Duration, then func(*Request)) {
	r.endpoint.withClients++
	if w.flyball != nil {
		w.flyball.pause(r)
	}
	w.at(w.now+length, func() {
		r.endpoint.withClients--
		if w.flyball != nil {
			w.flyball.resume(r, length)
		}
		then(r)
	})
}
