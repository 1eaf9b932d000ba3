// Package places caps each key's requests in flight, in one limiter or over a fleet.
//
// A request that needs a place gets a Place, which the Table judges under the limiter's lock. If the
// cap is the fleet's and this limiter's own requests leave room, the Place is Asking: the decision
// stops, asks the Ledger with no lock held, and is made again. A Place ends in Table.Leave if it
// was entered, and otherwise in Abandon.
//
// The Table counts this limiter's requests whatever the Ledger says, so a fallback goes on from there.
package places
