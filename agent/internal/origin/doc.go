// Package origin works out a request's key, tenant and priority from the sources that its policy
// names, in the same way for every protocol.
package origin
