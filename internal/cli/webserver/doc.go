// Package webserver is the HTTP server of the controller and of the agent: /metrics, /-/healthy
// and /-/ready, behind the TLS and basic authentication of --web.config.file.
// A second port can serve those three alone, for probes and scrapers that are to reach nothing else.
//
// Listen binds the port, the program adds its routes and metrics, and Serve answers until it is told to stop.
package webserver
