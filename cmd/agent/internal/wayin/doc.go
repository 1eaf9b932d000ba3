// Package wayin is what the agent's ways in have in common. A way in is one means of asking about a
// request: /v1/check, /v1/acquire, forward auth, the proxy, or one of HAProxy's and Envoy's own protocols.
//
// They read the same parameters, and answer for several policies with the tightest verdict. They
// differ in what they can know, such as when a request ends, so each has a Way that warns of the
// policies it cannot enforce in full.
package wayin
