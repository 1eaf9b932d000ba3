// Package rank orders requests under overload, by priority and then by how heavy their tenant is.
//
// Each request gets a depth: the number of higher priorities seen lately, plus less than one for a
// heavy tenant. The deeper a request, the more room it must leave for others: of the rate (Reserve),
// of a fixed cap (ReserveSlots) and of the guard's cap (Headroom). While all traffic is alike every
// depth is zero, and nothing is held back.
//
// Under a window, deeper requests are also paced through it, and may run ahead of the pace by the margin
// that they leave, so that light traffic is not refused. On Redis only a fixed window is paced.
package rank
