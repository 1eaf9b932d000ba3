// Package promapi asks Prometheus, and the servers that copy its query API, for whole and current answers.
//
// It wraps Prometheus's own client. Each query carries hints that turn off other servers' caches and
// partial answers, and an answer that is marked partial anyway becomes an error.
package promapi
