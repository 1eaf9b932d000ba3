// Package e2e tests Nacos's real SDK, package nacos and nacos-sync with real agents and a real controller.
// The server is a stand-in for Nacos's protocol.
//
// It is a module of its own, so that package nacos requires no version of flyball.
package e2e
