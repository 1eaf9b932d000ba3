package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
	"github.com/flyball/flyball/policy"
)

const (
	simulationTime = 30 * time.Second
	mostPhases     = 100
)

type simulateInput struct {
	Policy    string         `json:"policy" jsonschema:"the name of a published policy"`
	Change    map[string]any `json:"change" jsonschema:"the policy's fields to replace, such as {\"rate\": \"300/s\", \"adapt\": {\"p99\": \"150ms\", \"cpu\": 0.7}}; null removes one"`
	Capacity  string         `json:"capacity,omitempty" jsonschema:"the most that the service can finish, such as 500/s; the default is a quarter above the policy's rate, so give it for a policy with none"`
	LatencyMS uint16         `json:"latency_ms,omitempty" jsonschema:"its mean latency when idle; the default is a fifth of the p99 objective"`
	Instances int            `json:"instances,omitempty" jsonschema:"how many instances share the load, up to 100"`
	Load      []phase        `json:"load,omitempty" jsonschema:"phases of load, up to an hour and ten million requests in all; the default is a surge to three times the capacity"`
}

type phase struct {
	Seconds uint16  `json:"seconds"`
	Rate    float64 `json:"rate" jsonschema:"requests a second"`
}

func (s *server) simulate(ctx context.Context, in simulateInput) (any, error) {
	select {
	case s.simulating <- struct{}{}:
		defer func() { <-s.simulating }()
	default:
		return nil, errors.New("another simulation is running; try again when it has ended")
	}
	if len(in.Load) > mostPhases {
		return nil, fmt.Errorf("load has at most %d phases", mostPhases)
	}
	current, err := loop.ReadPolicy(ctx, s.Store, in.Policy)
	if err != nil {
		return nil, err
	}
	current.Exceptions = nil // their keys may be secrets, and simulated traffic has none
	proposed, err := patch(current, in.Change)
	if err != nil {
		return nil, fmt.Errorf("change: %w", err)
	}
	// The advice names the tool's arguments, where `sim run` would name its flags.
	arguments := strings.NewReplacer("--service.capacity", "capacity", "--service.latency", "latency_ms")
	report, err := runTrial(ctx, &in, current, proposed)
	if err != nil {
		return nil, errors.New(arguments.Replace(err.Error()))
	}
	for i, note := range report.Notes {
		report.Notes[i] = arguments.Replace(note)
	}
	return report, nil
}

// patch applies the change to a copy of the policy as a JSON merge patch (RFC 7386), so null removes a field.
func patch(current policy.Policy, change map[string]any) (proposed policy.Policy, err error) {
	var fields map[string]any
	if err := convert(current, &fields); err != nil {
		return proposed, err
	}
	merge(fields, change)
	if err := convert(fields, &proposed); err != nil {
		return proposed, err
	}
	return proposed, proposed.Validate()
}

func merge(fields, change map[string]any) {
	for name, value := range change {
		inner, isObject := fields[name].(map[string]any)
		innerChange, changesObject := value.(map[string]any)
		if isObject && changesObject {
			merge(inner, innerChange)
		} else {
			fields[name] = value // a null decodes as a field left out
		}
	}
}

// convert goes by way of JSON, and refuses a field that to lacks.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(to)
}
