// Package chart draws time series as SVG, for HTML pages. Include [CSS] and [Script] once a page.
// Without the script, all that is lost is the readout of values.
//
// Colours are CSS classes, so one drawing suits a light page and a dark one.
// No element has a style attribute, which a strict Content-Security-Policy would block.
package chart
