package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/flyball/flyball/internal/strictyaml"
)

// maxRecordBytes is a little over the 1.5 MiB that etcd accepts by default.
const maxRecordBytes = 2 << 20

// Record is one of this package's stored types. One with rules of its own also has a validate method.
type Record interface{ format() format }

// format is what the codec needs to know about a record.
type format struct {
	name string // for errors
	// newest is the latest version that this release reads.
	newest int
	// needs2 is set if version 1 cannot hold this value.
	needs2 bool
	// lenient allows unknown fields. In a record that is enforced, one could be a limit that this
	// release would fail to apply.
	lenient bool
}

// Encode writes a record as one line of JSON that starts with the oldest version that can hold it.
// So older releases go on reading every record that uses nothing new, and name the cause when they
// refuse one that does. Equal records give equal bytes.
func Encode(record Record) ([]byte, error) {
	f, version := record.format(), 1
	if f.needs2 {
		version = 2
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // PromQL's < and > should read well in etcdctl
	if err := encoder.Encode(record); err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", f.name, err)
	}
	fields := bytes.TrimSpace(body.Bytes())[len("{"):]
	return fmt.Appendf(nil, `{"version":%d,%s`, version, fields), nil
}

// Decode reads a stored record. If anything in it is wrong, it is refused whole.
func Decode[R Record](data []byte) (R, error) {
	var record, none R
	f := record.format()
	err := f.unmarshal(data, &record)
	if checked, ok := any(record).(interface{ validate() error }); ok && err == nil {
		err = checked.validate()
	}
	if err != nil {
		return none, fmt.Errorf("invalid %s: %w", f.name, err)
	}
	return record, nil
}

func (f format) unmarshal(data []byte, record any) error {
	if len(data) > maxRecordBytes {
		return fmt.Errorf("larger than %d MiB", maxRecordBytes>>20)
	}
	// Every agent decodes every change, so a record as Encode wrote it is parsed only once.
	for version := 1; version <= f.newest; version++ {
		rest, found := bytes.CutPrefix(data, fmt.Appendf(nil, `{"version":%d,"`, version))
		if found && f.unmarshalFields(append([]byte(`{"`), rest...), record) == nil {
			return nil
		}
	}
	fields, err := f.withoutVersion(data)
	if err != nil {
		return err
	}
	return f.unmarshalFields(fields, record)
}

// withoutVersion checks a record's version, wherever it stands, and gives the other fields.
// A newer version is the cause of whatever else would fail to parse, so it is reported first.
func (f format) withoutVersion(data []byte) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	var version int
	_ = json.Unmarshal(fields["version"], &version) // if absent or not a number it stays 0, which is refused
	if err := strictyaml.CheckVersion(version, f.newest); err != nil {
		return nil, err
	}
	delete(fields, "version")
	return json.Marshal(fields)
}

func (f format) unmarshalFields(fields []byte, record any) error {
	decoder := json.NewDecoder(bytes.NewReader(fields))
	if !f.lenient {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(record); err != nil {
		return err
	}
	if decoder.InputOffset() != int64(len(fields)) {
		return errors.New("data follows the record")
	}
	return nil
}
