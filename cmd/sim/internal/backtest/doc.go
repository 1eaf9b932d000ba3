// Package backtest scores the shipped forecast on a trace, beside two forecasts that need no model.
//
// Run walks the trace a step at a time, and shows the forecaster only the past. Each forecast is later
// set against what came, as are the latest value and the value at the same time a day or week before.
package backtest
