package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/flyball/flyball/internal/strictyaml"
)

const (
	maxRecordBytes = 2 << 20
	// maxLoad is far above any real load, and low enough that a fleet's sum stays finite.
	maxLoad = 1e100
	// newestRecord is the latest version of a record. Version 2 added a Setting that adapts with no
	// rate, a Load's Timed, the Limit, and a Receipt's ReadsLimits and RedisDown.
	newestRecord = 2
)

// Encode writes a Setting, Limit, Override, Report, Receipt or Guards as it is stored: one line of JSON that starts with
// the oldest version that can hold it. Equal records give equal bytes.
func Encode(record any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // PromQL's < and > should read well in etcdctl
	if err := encoder.Encode(record); err != nil {
		return nil, fmt.Errorf("encoding %T: %w", record, err)
	}
	fields, isObject := bytes.CutPrefix(bytes.TrimSpace(body.Bytes()), []byte("{"))
	if !isObject || len(fields) == len("}") {
		return nil, fmt.Errorf("%T is not a record", record)
	}
	return fmt.Appendf(nil, `{"version":%d,%s`, versionOf(record), fields), nil
}

// versionOf lets older releases go on reading every record that uses nothing new, and has them
// name the cause when they refuse one that does.
func versionOf(record any) int {
	if r, ok := record.(interface{ needsVersion2() bool }); ok && r.needsVersion2() {
		return 2
	}
	return 1
}

func (s Setting) needsVersion2() bool {
	c := s.Census
	return s.Policy.Adapt != nil && s.Policy.Rate.IsZero() || c != Census{Agents: c.Agents, Demand: c.Demand, Revision: c.Revision}
}

func (r Report) needsVersion2() bool {
	for _, load := range r.Loads {
		if load.Timed || load.Answers != (Answers{}) || load.Claim != (Claim{}) {
			return true
		}
	}
	return false
}

// DecodeSetting reads a stored Setting. If anything in it is wrong, it is refused whole.
func DecodeSetting(data []byte) (Setting, error) {
	var stored struct {
		header
		Setting
	}
	if err := decode(data, &stored, &stored.Version); err != nil {
		return Setting{}, fmt.Errorf("invalid setting: %w", err)
	}
	return stored.Setting, nil
}

// DecodeOverride reads a stored Override. If anything in it is wrong, it is refused whole.
func DecodeOverride(data []byte) (Override, error) {
	var stored struct {
		header
		Override
	}
	if err := decode(data, &stored, &stored.Version); err != nil {
		return Override{}, fmt.Errorf("invalid override: %w", err)
	}
	return stored.Override, nil
}

// DecodeReport reads a stored Report. If anything in it is wrong, it is refused whole.
func DecodeReport(data []byte) (Report, error) {
	var stored struct {
		header
		Report
	}
	if err := decode(data, &stored, &stored.Version); err != nil {
		return Report{}, fmt.Errorf("invalid report: %w", err)
	}
	return stored.Report, nil
}

type header struct {
	Version int `json:"version"`
}

// decode fills stored, of which version is a field.
func decode(data []byte, stored interface{ validate() error }, version *int) error {
	if len(data) > maxRecordBytes {
		return fmt.Errorf("larger than %d MiB", maxRecordBytes>>20)
	}
	// A field that this release does not know could be a limit that it would fail to enforce.
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(stored)
	// Every agent decodes every change, so only a record with something amiss is read twice.
	if err != nil || checkVersion(*version, newestRecord) != nil || decoder.InputOffset() != int64(len(data)) {
		// The version comes first: it is the cause of whatever else in a newer record fails to parse.
		var h header
		syntax := json.Unmarshal(data, &h)
		if err := cmp.Or(syntax, checkVersion(h.Version, newestRecord), err); err != nil {
			return err
		}
	}
	return stored.validate()
}

func checkVersion(version, newest int) error {
	switch {
	case version > newest:
		return fmt.Errorf("version %d is newer than this release, which reads version %d; upgrade flyball", version, newest)
	case version < 1:
		return errors.New("the version must be given, and be at least 1")
	}
	return nil
}

func (s *Setting) validate() error {
	var problems strictyaml.Problems
	problems.Nest("policy", s.Policy.Validate())
	if len(problems) > 0 {
		return problems.Err()
	}
	_, err := s.Policy.WithLimit(s.Limit())
	return err
}

func (o *Override) validate() error {
	var problems strictyaml.Problems
	if o.Pin.IsZero() && !o.Shadow {
		problems.Add("", "needs pin or shadow")
	}
	if o.Expires.IsZero() {
		problems.Add("expires", "is required")
	}
	return problems.Err()
}

func (r *Report) validate() error {
	if len(r.Loads) > MaxPolicies {
		return fmt.Errorf("loads: has %d entries; the most is %d", len(r.Loads), MaxPolicies)
	}
	for name, l := range r.Loads {
		a := l.Answers
		amounts := []float64{l.Offered, l.Admitted, l.Throttled, a.Admitted, a.Throttled, a.Refused, l.Claim.Total, l.Claim.Counted}
		if slices.Min(amounts) < 0 || slices.Max(amounts) > maxLoad {
			return fmt.Errorf("loads[%s]: each load must be from 0 to %g", strictyaml.Quote(name), maxLoad)
		}
	}
	return nil
}
