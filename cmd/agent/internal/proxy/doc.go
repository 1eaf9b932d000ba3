// Package proxy is the agent's reverse proxy. It sees each request end, so the service behind it
// gets the guard and the latency signal as well as the rate.
//
// Proxy finds a request's route, and passes it through httplimit's middleware for the route's
// policies. An admitted request becomes an exchange with the upstream, which httputil.ReverseProxy
// carries. Most of the package keeps the measured latency true to the service, whatever the client
// does: see exchange for the rules, and upload and download for the two bodies. A plain GET
// travels by inlineTransport, and everything else by http.Transport.
//
// The service gets the request as it was sent, but for the forwarding headers and those of the connection.
// Header names take their usual case and order, only the first User-Agent is kept, and a lone Pragma: no-cache
// gains a Cache-Control. In a path that starts with //, bytes that no URL may hold are percent-encoded.
package proxy
