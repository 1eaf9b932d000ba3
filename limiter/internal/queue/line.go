package queue

import "github.com/flyball/flyball/limiter/internal/rank"

// line is one lane's waiters, in the order of their turns. They hold the links, so joining allocates nothing.
type line struct {
	head, last *Waiter
	length     int
}

// behind finds the waiter that a request would stand behind, if any, and how many it would pass.
func (l *line) behind(place rank.Place) (w *Waiter, passed int) {
	for w = l.last; w != nil && place.Outranks(w.request.Place); w = w.ahead {
		passed++
	}
	return w, passed
}

func (l *line) insert(w *Waiter) {
	ahead, _ := l.behind(w.request.Place)
	next := l.head
	if ahead != nil {
		next = ahead.next
	}
	l.link(ahead, w)
	l.link(w, next)
	w.line = l
	l.length++
}

func (l *line) remove(w *Waiter) {
	l.link(w.ahead, w.next)
	w.line, w.ahead, w.next = nil, nil, nil
	l.length--
}

// link makes two waiters neighbours. nil stands for an end of the line.
func (l *line) link(ahead, next *Waiter) {
	if ahead == nil {
		l.head = next
	} else {
		ahead.next = next
	}
	if next == nil {
		l.last = ahead
	} else {
		next.ahead = ahead
	}
}
