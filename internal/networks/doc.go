// Package networks finds the narrowest of many IP networks that holds a client.
package networks
