package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// extendedFields gives the names in the #Fields directive of a W3C extended log, as IIS and CloudFront write.
func extendedFields(sample []string) []string {
	for _, line := range sample {
		if names, ok := strings.CutPrefix(line, "#Fields:"); ok && among("time", names) {
			return strings.Fields(names)
		}
	}
	return nil
}

func isExtendedLog(in *source) bool { return extendedFields(in.sample) != nil }

func (p *parser) readExtendedLog(in *source) error {
	names := extendedFields(in.sample)
	p.options.Kind = kindRequests
	if slices.Contains(names, "c-ip") {
		p.options.Key = cmp.Or(p.options.Key, "c-ip")
	}
	p.formatTiming = timing{"time-taken", time.Millisecond, true} // IIS's
	if slices.Contains(names, "x-edge-location") {
		p.formatTiming.unit = time.Second // CloudFront's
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
