// Package signals takes the readings that the control law acts on. A [Prometheus] queries a server
// for them, and a [Scraper] works the built-in ones out from the agents' own metrics.
//
// Both have the same Read method, made to be called about once a second. It fetches only what may
// have changed, and never waits long: a slow fetch carries on in the background, and until it ends
// Read returns the reading before it, with its true age. Whatever goes wrong, a signal gets a
// Reading whose Missing field says why.
//
// The law must know how old a reading is, but Prometheus stamps every result with the time of the
// query. So each query is kept as a feed, and each selector in it as an origin, which is probed for
// the age and the interval of its samples. The same figures say when the feed is next worth fetching.
//
// The selectors are found by Prometheus's own parser, which is why only the controller imports this
// package. The parser never decides whether a query is sent: the server may know a wider dialect.
//
// A built-in signal costs two queries a refresh, however many policies use it. The forecast costs 84 range
// queries at the start, and then one every five minutes. Queries carry partial_response=false for Thanos and
// nocache=1 for VictoriaMetrics; a server that refuses those, as Google's does, is asked again without.
// A scraped target that has been down for three seconds is left out.
package signals
