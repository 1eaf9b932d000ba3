// Package commands is the command line of the controller program. [New] lists the commands, and each
// has a file that defines its flags and prints its result.
//
// The run command joins the control loop to etcd, a source of signals and the console. The operator's
// commands (status, history, pin and shadow) talk only to etcd, so they work while no controller does.
// The scripts in testdata run the commands as a user would.
package commands
