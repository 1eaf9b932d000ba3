// Package deploy holds files for running flyball in production, and the tests that keep them true.
package deploy
