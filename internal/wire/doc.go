// Package wire holds the records that flyball stores, and their one codec.
//
// The controller publishes a [Setting] for each policy, and then a [Limit] each time that load moves
// it. An operator's [Override] beats both. Each agent writes a [Report] of its load, which the
// controller sums into the [Census] that agents divide a rate by, and a [Receipt] and [Guards] for
// operators to read. The controllers keep a [Leader], a [File], a [Stance] each, a [Decision] for each
// policy and a history of [Event]s. An agent may keep its [State] in a file.
//
// Every record is one line of JSON with a version, written by [Encode] and read by [Decode].
// The files in testdata hold each release to opening what earlier ones stored.
package wire
