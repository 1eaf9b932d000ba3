// Package cli is what the three programs share: flag parsing, logs, signals and exit codes.
//
// An App is kingpin's, with an Action for each command. Run gives the Action an Env whose writers
// escape control characters, and turns its error into a message and an exit code.
package cli
