// Package explain says in plain words what a policy will do. It reads the limits from what an agent
// would enforce, so the defaults that it shows are the real ones. It never shows an exception's key.
package explain
