// Package console is the controller's read-only web page.
//
// A [Console] takes the controller's status once a tick, and keeps each policy's recent figures in
// rings of a fixed size (history.go). Each request is rendered from those, on the server, by the
// templates in web/. The query string holds all of a page's state, and its own script only fetches
// the page again and patches what differs. Everything is at one path, with its style and scripts
// inside, so it works behind any prefix.
package console
