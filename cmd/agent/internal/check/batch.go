package check

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/flyball/flyball/cmd/agent/internal/wayin"
	"github.com/flyball/flyball/internal/strictyaml"
)

// parseBatch may use the capacity of spare. Like encoding/json, at a third of the cost, it takes names
// in any case, and null for a field that is left out. A key that is not UTF-8 is kept, as in a query.
func parseBatch(body []byte, spare []check) ([]check, *requestError) {
	if !json.Valid(body) { // gjson's own check has no bound on nesting
		return nil, badBatch(json.Unmarshal(body, new(json.RawMessage)).Error())
	}
	batch := gjson.ParseBytes(body)
	if !batch.IsObject() {
		return nil, badBatch("it is not an object")
	}
	var list gjson.Result
	for name, value := range batch.ForEach {
		if !strings.EqualFold(name.Str, "checks") {
			return nil, badBatch("unknown field " + strictyaml.Quote(name.Str))
		}
		list = value
	}
	if !list.IsArray() {
		return nil, badBatch("checks is not a list")
	}
	checks := spare[:0]
	for _, item := range list.ForEach {
		checks = append(checks, check{})
		if fault := checks[len(checks)-1].read(item); fault != nil {
			return nil, fault
		}
		if len(checks) > wayin.MaxPolicies {
			break
		}
	}
	if len(checks) == 0 || len(checks) > wayin.MaxPolicies {
		return nil, badRequestf("checks must have from 1 to %d items", wayin.MaxPolicies)
	}
	return checks, nil
}

// read fills in c from an item of a batch.
func (c *check) read(item gjson.Result) *requestError {
	if !item.IsObject() {
		return badBatch("a check is not an object")
	}
	for given, value := range item.ForEach {
		name, want := strings.ToLower(given.Str), gjson.String
		switch name {
		case "policy":
			c.Policy = value.Str
		case "key":
			c.Key = value.Str
		case "priority":
			c.Priority = value.Str
		case "tenant":
			c.Tenant = value.Str
		case "plan":
			c.Plan = value.Str
		case "ip":
			c.IP = value.Str
		case "hold":
			c.Hold, want = value.Num, gjson.Number
		case "size":
			c.Size, want = value.Num, gjson.Number
		case "cost":
			c.Cost, want = nil, gjson.Number
			if value.Type == gjson.Number {
				c.Cost = new(value.Num)
			}
		default:
			return badBatch("unknown field " + strictyaml.Quote(given.Str))
		}
		if value.Type != want && value.Type != gjson.Null {
			return badBatch(name + " must be a " + strings.ToLower(want.String()))
		}
	}
	return nil
}

func badBatch(why string) *requestError {
	return badRequestf(`the body must be like {"checks": [{"policy": "NAME"}]}: %.200s`, why)
}
