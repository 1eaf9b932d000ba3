package explain

import (
	"encoding"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/flyball/flyball/internal/text"
	"github.com/flyball/flyball/policy"
)

func source(s policy.Source) string {
	switch s.Kind {
	case policy.FromIP:
		return "the client's address (for IPv6, its /64)"
	case policy.FromPath:
		return "the request's path"
	case policy.FromHeader:
		return "the " + s.Name + " header"
	case policy.FromQuery:
		return "the " + s.Name + " query parameter"
	case policy.FromBearer:
		return "the bearer token"
	}
	return "whatever the service's code passes"
}

// period is a word such as minute, or a length such as 30s.
func period(d time.Duration) string {
	switch d {
	case time.Second:
		return "second"
	case time.Minute:
		return "minute"
	case time.Hour:
		return "hour"
	case 24 * time.Hour:
		return "day"
	case policy.Month:
		return "month"
	}
	_, length, _ := strings.Cut(policy.Rate{Period: d}.String(), "/")
	return length
}

// one makes a period's word a length.
func one(period string) string {
	if strings.ContainsAny(period, "0123456789") {
		return period
	}
	return "one " + period
}

// figure leaves a whole number exact.
func figure(x float64) string {
	if x == math.Trunc(x) {
		return text.Whole(x)
	}
	return text.Number(x)
}

// written is a value as the policy file has it.
func written[T encoding.TextMarshaler](value T) string {
	spelt, _ := value.MarshalText() // a valid policy's values have no error
	return string(spelt)
}

func each[T any](values []T, word func(T) string) (words []string) {
	for _, v := range values {
		words = append(words, word(v))
	}
	return words
}

// join writes "a, b and c".
func join(items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// list is join for the first few, and counts the rest.
func list(items []string) string {
	if more := len(items) - mostListed; more > 1 {
		items = append(items[:mostListed:mostListed], fmt.Sprintf("%s more", text.Whole(more)))
	}
	return join(items)
}
