package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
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
	// maxBytes, if set, replaces maxRecordBytes.
	maxBytes int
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
	data := fmt.Appendf(nil, `{"version":%d,%s`, version, fields)
	if err := f.checkSize(data); err != nil {
		return nil, fmt.Errorf("encoding the %s: %w", f.name, err)
	}
	return data, nil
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

func (f format) checkSize(data []byte) error {
	if most := cmp.Or(f.maxBytes, maxRecordBytes); len(data) > most {
		return fmt.Errorf("larger than %d MiB", most>>20)
	}
	return nil
}

// unmarshal checks the version first: a newer one is the cause of whatever else would fail to parse.
func (f format) unmarshal(data []byte, record any) error {
	if err := f.checkSize(data); err != nil {
		return err
	}
	if f.lenient {
		var header struct{ Version int }
		if err := cmp.Or(json.Unmarshal(data, &header), strictyaml.CheckVersion(header.Version, f.newest)); err != nil {
			return err
		}
		return json.Unmarshal(data, record)
	}
	fields, err := f.cutVersion(data)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(fields))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(record)
	if err != nil || decoder.InputOffset() != int64(len(fields)) {
		// Unlike a Decoder, Unmarshal refuses what follows the record.
		return cmp.Or(json.Unmarshal(fields, &struct{}{}), err)
	}
	return nil
}

// cutVersion checks a record's version, and gives an object of its other fields.
func (f format) cutVersion(data []byte) ([]byte, error) {
	// Every agent decodes every change, so a record as Encode wrote it is not parsed twice.
	for version := 1; version <= f.newest; version++ {
		if rest, found := bytes.CutPrefix(data, fmt.Appendf(nil, `{"version":%d,"`, version)); found {
			return append([]byte(`{"`), rest...), nil
		}
	}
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
