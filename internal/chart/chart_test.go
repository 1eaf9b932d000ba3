package chart_test

import (
	"encoding/xml"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/chart"
)

func TestTextStaysTextAndColoursAreDefined(t *testing.T) {
	const hostile = `"><script>x</script>`
	c := chart.Chart{
		Title: hostile, Times: []float64{0, 60, 120},
		Series: []chart.Series{{Name: hostile, Color: chart.Blue, Style: chart.Area, Values: []float64{1, 1800, 2}}},
		Bands:  []chart.Band{{Name: hostile, Color: chart.Red, Spans: [][2]float64{{0, 60}}}},
	}
	page := string(c.HTML())
	if strings.Contains(page, "<script") || strings.Contains(page, "rgb(") || strings.Contains(page, "style=") ||
		!strings.Contains(page, ">2k<") || !strings.Contains(page, ">1m<") {
		t.Fatalf("got %s", page)
	}
	for _, class := range regexp.MustCompile(`<(?:path|rect|circle|text) [^>]* class="([a-z]*)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(chart.CSS, "svg ."+class[1]+" { color") {
			t.Errorf("the colour %q is not defined", class[1])
		}
	}
}

func TestValuesThatAreNotFiniteAreGaps(t *testing.T) {
	for lines, values := range [][]float64{nil, {0, 0, 0, 0, 0}, {1, 2, math.NaN(), 1e308, -1, 7}} {
		c := chart.Chart{Times: []float64{0, 1, 2, 3, 4}, Series: []chart.Series{{Color: chart.Red, Values: values}}}
		svg := string(c.Sparkline())
		if xml.Unmarshal([]byte(svg), new(struct{})) != nil || strings.Count(svg, `class="red`) != lines+1 {
			t.Errorf("%v: want %d lines and a key, got %s", values, lines, svg)
		}
	}
}

func TestEachTimeHasItsValuesAndItsClock(t *testing.T) {
	began := float64(time.Date(2024, 3, 13, 17, 0, 0, 0, time.UTC).Unix())
	c := chart.Chart{
		Times: []float64{began, began + 4*3600, began + 8*3600}, Zone: time.FixedZone("", 5*3600+1800),
		Series: []chart.Series{{Values: []float64{1800, math.NaN()}}},
		Bands:  []chart.Band{{Name: "cut", Spans: [][2]float64{{began + 4*3600, began + 8*3600}}}},
	}
	page := string(c.HTML())
	for _, want := range []string{`"Mar 13 22:30:00|Mar 14 02:30:00|Mar 14 06:30:00"`, `"1.8k||"`, `"|cut|"`, ">23:00<", ">Mar 14<"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in %s", want, page)
		}
	}
}

func TestALoneTimeIsDrawnAcrossThePlot(t *testing.T) {
	c := chart.Chart{Times: []float64{0}, Series: []chart.Series{{Values: []float64{5}}}}
	if svg := string(c.Sparkline()); !strings.Contains(svg, `d="M 0,10 160,10"`) {
		t.Error(svg)
	}
}
