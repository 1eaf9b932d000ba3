package ledger

// Places is a Ledger that also counts each key's requests in flight, over all who share it.
type Places interface {
	// TakePlace takes one of a key's places if fewer than limit are held, or reports that it cannot
	// say. It may wait briefly: no lock is held.
	TakePlace(key KeyHash, limit int) (taken, ok bool)
	// AddPlaces notes places that were taken without asking, or given back if n is negative. It must not wait.
	AddPlaces(key KeyHash, n int)
}
