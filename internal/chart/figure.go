package chart

import (
	"crypto/sha256"
	_ "embed" // for the style and the script
	"encoding/base64"
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"
)

var (
	// CSS lays out charts and defines their colours.
	//
	//go:embed chart.css
	CSS string
	// Script is a module that gives any chart's values at a time, by pointer, touch or keyboard.
	//
	//go:embed readout.js
	Script string
)

// Digest names an inline script or style in a Content-Security-Policy.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// HTML is a figure with the title, a legend, and a drawing for wide screens and another for narrow ones.
func (c *Chart) HTML() template.HTML {
	wide, narrow := c.svg(1000, 220), c.svg(400, 170)
	if c.Compact {
		wide, narrow = c.svg(1000, 140), c.svg(400, 130)
	}
	return c.figure("chart", `<div class="wide">`+wide+`</div><div class="narrow">`+narrow+`</div>`)
}

// Sparkline draws the series alone, small enough for a row of a table.
func (c *Chart) Sparkline() template.HTML { return c.figure("chart spark", c.sparkSVG()) }

// figure gives drawings a caption, which also holds the text that Script shows for each time.
func (c *Chart) figure(class, drawings string) template.HTML {
	var b strings.Builder
	title := html.EscapeString(c.Title)
	fmt.Fprintf(&b, `<figure class="%s" tabindex="0" aria-label="%s. The arrow keys read its values." data-times="%s"><figcaption><b>%[2]s</b>`,
		class, title, c.atEachTime(func(i int) string { return c.moment(c.Times[i]) }))
	for _, s := range c.Series {
		values := c.atEachTime(func(i int) string {
			if i >= len(s.Values) || !finite(s.Values[i]) {
				return ""
			}
			return c.value(s.Values[i])
		})
		fmt.Fprintf(&b, `<span data-values="%s"><svg class="key" aria-hidden="true"><path d="M0,5H24" class="%s"/></svg>%s</span>`,
			values, s.class(), html.EscapeString(s.Name))
	}
	if len(c.Bands) > 0 {
		fmt.Fprintf(&b, `<span hidden data-values="%s"></span>`, c.atEachTime(c.bandAt))
	}
	return template.HTML(b.String() + "</figcaption>" + drawings + "</figure>")
}

func (c *Chart) atEachTime(text func(i int) string) string {
	texts := make([]string, len(c.Times))
	for i := range texts {
		texts[i] = text(i)
	}
	return html.EscapeString(strings.Join(texts, "|"))
}

func (c *Chart) bandAt(i int) string {
	for _, b := range c.Bands {
		if slices.ContainsFunc(b.Spans, func(span [2]float64) bool { return span[0] <= c.Times[i] && c.Times[i] < span[1] }) {
			return b.Name
		}
	}
	return ""
}
