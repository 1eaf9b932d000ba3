package strictyaml

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// scalar goes by the text and the field's type, never by YAML's guess: 007 is a fine key, and 010 is ten.
func (d *decoder) scalar(n *yaml.Node, v reflect.Value, at place) {
	if tag := n.ShortTag(); !strings.HasPrefix(tag, "!!") || tag == "!!binary" {
		d.unreadable(n, at.path, "YAML tags are not supported; quote a value that starts with !")
		return
	}
	var err error
	switch into := v.Addr().Interface().(type) {
	case *netip.Prefix:
		*into, err = parsePrefix(n.Value)
	case *time.Duration:
		*into, err = ParseDuration(n.Value)
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(n.Value))
	default:
		err = setBasic(v, n.Value, at)
	}
	switch {
	case err != nil && at.secret:
		d.unreadable(n, at.path, "%s", strings.ReplaceAll(err.Error(), Quote(n.Value), at.quote(n.Value)))
	case err != nil:
		d.unreadable(n, at.path, "%v", err)
	case at.positive && (v.IsZero() || v.CanInt() && v.Int() < 0 || v.CanFloat() && v.Float() <= 0):
		d.unreadable(n, at.path, "must be above zero")
	}
}

func setBasic(v reflect.Value, text string, at place) error {
	if v.Kind() == reflect.String {
		if at.lower {
			text = strings.ToLower(text)
		}
		v.SetString(text)
		return nil
	}
	if v.Kind() == reflect.Bool {
		var b bool
		if (&yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}).Decode(&b) != nil || text == "" {
			return fmt.Errorf("%s is not true or false", Quote(text))
		}
		v.SetBool(b)
		return nil
	}
	parse := ParseNumber
	if at.percent {
		parse = parsePercent
	}
	switch x, err := parse(text); {
	case err != nil:
		return err
	case v.CanFloat():
		v.SetFloat(x)
	case x != math.Trunc(x):
		return fmt.Errorf("%s is not a whole number", Quote(text))
	case math.Abs(x) < 1<<53 && v.CanInt() && !v.OverflowInt(int64(x)):
		v.SetInt(int64(x))
	case x >= 0 && x < 1<<53 && v.CanUint() && !v.OverflowUint(uint64(x)):
		v.SetUint(uint64(x))
	default:
		return fmt.Errorf("%s is out of range", Quote(text))
	}
	return nil
}

// ParseNumber reads a finite number such as 12, 0.5, 1e6 or 1_000.
func ParseNumber(text string) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, fmt.Errorf("%s is not a number such as 1000 or 0.5", Quote(text))
	}
	return x, nil
}

func parsePercent(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	switch x, err := ParseNumber(number); {
	case err != nil:
		return 0, fmt.Errorf("%s is not a percentage such as 80%%", Quote(text))
	case isPercent:
		return x / 100, nil
	case x == 1:
		return 0, errors.New("1 is ambiguous; write 100% or 1%")
	case x > 1:
		return 0, fmt.Errorf("%g has no unit; write %g%%", x, x)
	default:
		return x, nil
	}
}

// ParseDuration reads what time.ParseDuration does, and days such as 7d.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.ReplaceAll(text, " ", "")
	if d, err := time.ParseDuration(compact); err == nil {
		return d, nil
	}
	const day = 24 * time.Hour
	number, inDays := strings.CutSuffix(compact, "d")
	switch x, err := ParseNumber(number); {
	case err == nil && !inDays:
		return 0, fmt.Errorf("%s has no unit; write %gms or %gs", Quote(text), x, x)
	case err == nil && math.Abs(x) < float64(math.MaxInt64/day):
		return time.Duration(x * float64(day)), nil
	}
	return 0, fmt.Errorf("%s is not a duration such as 200ms, 1.5s or 10m", Quote(text))
}

// parsePrefix takes a bare address as the network that holds it alone.
func parsePrefix(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return prefix, fmt.Errorf("%s is not an address or a network such as 10.0.0.0/8", Quote(text))
	}
	return prefix.Masked(), nil
}
