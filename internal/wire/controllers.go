package wire

// The records in this file and the history's are only ever shown or compared, never enforced, so
// their readers pass over fields that they do not know.

// Leader names the leading controller.
type Leader struct {
	ID string `json:"id"`
}

func (Leader) format() format { return format{name: "leader", newest: 1, lenient: true} }

// File identifies the policy file that the settings came from. The zero value means that is not known.
type File struct {
	// Edition rises each time that another file is published.
	Edition int64  `json:"edition"`
	Digest  uint64 `json:"digest,string"`
	// Origin is the host and path that it was read from.
	Origin string `json:"origin"`
}

func (File) format() format { return format{name: "file", newest: 1, lenient: true} }

// Stance is how a controller's policy file stands to the published one.
type Stance struct {
	Differs bool `json:"differs"`
	// MayPublish means that the controller would publish its file, were it to lead.
	MayPublish bool `json:"may_publish"`
}

func (Stance) format() format { return format{name: "stance", newest: 1, lenient: true} }
