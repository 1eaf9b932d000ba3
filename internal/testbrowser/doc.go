// Package testbrowser drives real browsers for the tests of pages. Neither browser can resolve a name.
//
// Chromium's headless shell speaks only the DevTools protocol, and Firefox only WebDriver BiDi. Both are
// calls in JSON over a WebSocket, so each is a small driver behind one [Tab].
package testbrowser
