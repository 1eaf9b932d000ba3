// Package sidecar is the agent program's wiring: its flags, and the order in which its parts start and
// stop. It decides nothing about a request.
//
// `agent run` binds the web port, makes one agent.Agent, and puts the ways in on top of it: packages
// check and auth on the web port, permits' datagrams on its UDP twin, and rls with extproc,
// spoe and proxy on ports of their own if their flags are given.
// Every port is bound and every file read before anything is served, so a mistake stops the program
// at once. `agent quota` looks at allowances in Redis.
package sidecar
