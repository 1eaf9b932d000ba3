// Package commands is the command line of the simulator. [New] lists the commands.
//
// A command turns its flags into a scenario, a trace or both, hands them to the package that does the
// work, and prints the outcome as text or JSON. Whatever it had to assume is printed as a note that
// names the flag to set. The scripts in testdata run the commands as a user would.
package commands
