// Package chart draws time series as SVG, for HTML pages that need no script.
//
// Colours are CSS classes, so one drawing suits a light page and a dark one; include [CSS] once a page.
// No element has a style attribute, which a strict Content-Security-Policy would block.
package chart
