package console

import (
	"maps"
	"net/url"
	"strconv"
)

const pageSize = 25

// location is the query string, which holds all of a page's state.
type location struct{ url.Values }

// With links to this page with one parameter changed, or removed if it is empty. Paging starts again.
func (l location) With(name, value string) string {
	values := url.Values{}
	maps.Copy(values, l.Values)
	values.Del("page")
	values.Set(name, value)
	if value == "" {
		values.Del(name)
	}
	return "?" + values.Encode()
}

// pager says which items are shown, counting from 1, and links to the rest.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate shows the nearest page that exists, since a list can shrink while it is being read.
func paginate[T any](items []T, l location) ([]T, pager) {
	number, _ := strconv.Atoi(l.Get("page"))
	number = max(1, min(number, (len(items)+pageSize-1)/pageSize))
	p := pager{First: (number-1)*pageSize + 1, Last: min(number*pageSize, len(items)), Total: len(items)}
	if number > 1 {
		p.Previous = l.With("page", strconv.Itoa(number-1))
	}
	if p.Last < p.Total {
		p.Next = l.With("page", strconv.Itoa(number+1))
	}
	return items[p.First-1 : p.Last], p
}
