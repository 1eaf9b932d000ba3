package strictyaml

import (
	"errors"
	"fmt"
)

// CheckVersion refuses a file or record whose version is missing, or later than newest.
func CheckVersion(version, newest int) error {
	switch {
	case version > newest:
		return fmt.Errorf("version %d is newer than this release, which reads version %d; upgrade flyball", version, newest)
	case version < 1:
		return errors.New("the version must be given, and be at least 1")
	}
	return nil
}
