package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// extendedFields gives the names in the #Fields directive of a W3C extended log, as IIS and CloudFront write.
func extendedFields(line string) []string {
	names, ok := strings.CutPrefix(line, "#Fields:")
	if !ok {
		return nil
	}
	return strings.Fields(names)
}

func looksLikeExtendedLog(line string) bool { return slices.Contains(extendedFields(line), "time") }

func (p *parser) extendedLog(in *lines, names []string) error {
	p.summary.Format, p.options.Kind = "W3C extended log", Requests
	if slices.Contains(names, "c-ip") {
		p.options.Key = cmp.Or(p.options.Key, "c-ip")
	}
	if err := p.choose(names); err != nil {
		return err
	}
	return p.each(in, func(line string) error {
		cells := strings.Split(line, "\t")
		if len(cells) == 1 {
			cells = strings.Fields(line)
		}
		if len(cells) != len(names) {
			return fmt.Errorf("%d fields where #Fields names %d", len(cells), len(names))
		}
		return p.row(cells)
	})
}
