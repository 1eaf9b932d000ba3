package trace

import (
	"strings"
	"time"
)

// Dashboards export values as they display them, such as Grafana's "1.2K req/s".

// cutRateUnit takes a unit such as req/s off a cell, and gives the time that it is per, or zero.
func cutRateUnit(cell string) (number string, per time.Duration) {
	space := strings.LastIndexByte(cell, ' ')
	switch cell[max(space, 0):] {
	case " req/s", " ops/s", " c/s", " reqps", " rps":
		return cell[:space], time.Second
	case " req/m", " req/min", " ops/m", " ops/min", " c/m", " reqpm":
		return cell[:space], time.Minute
	}
	return cell, 0
}

// cutScale takes an abbreviation such as K off a number, and gives what it multiplies by.
func cutScale(cell string) (number string, scale float64) {
	number = strings.TrimRight(cell, "KkMBil")
	switch cell[len(number):] {
	case "K", "k":
		return strings.TrimSpace(number), 1e3
	case "M", "Mil":
		return strings.TrimSpace(number), 1e6
	case "Bil":
		return strings.TrimSpace(number), 1e9
	}
	return cell, 1
}

// rateUnits gives, for each column whose cells show a rate's unit, the time that it is per.
func rateUnits(rows []string, separator byte) map[int]time.Duration {
	units := map[int]time.Duration{}
	for _, row := range rows {
		cells, _ := split(row, separator, nil)
		for i, cell := range cells {
			if _, per := cutRateUnit(cell); per != 0 {
				units[i] = per
			}
		}
	}
	return units
}

// displayedValue parses a cell of the column of values.
func (p *parser) displayedValue(cell string) (float64, error) {
	if isDigit(cell[len(cell)-1]) {
		return p.numbers.parse(cell)
	}
	number, per := cutRateUnit(cell)
	number, scale := cutScale(number)
	value, err := p.numbers.parse(number)
	if per != 0 {
		scale *= float64(p.rateUnit) / float64(per)
	}
	if err != nil || value*scale > maxValue {
		return p.numbers.parse(cell) // for an error that quotes the whole cell
	}
	return value * scale, nil
}
