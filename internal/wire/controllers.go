package wire

import (
	"strings"
	"time"
	"unicode"

	"github.com/flyball/flyball/internal/reason"
)

// No agent enforces the records in this file, so their readers pass over fields that they do not know.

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
	// Cluster tells this etcd's agents from any others that share a Prometheus. The first leader makes it up.
	Cluster string `json:"cluster,omitzero"`
}

func (File) format() format { return format{name: "file", newest: 1, lenient: true} }

// Stance is how a controller's policy file stands to the published one.
type Stance struct {
	Differs bool `json:"differs"`
	// MayPublish means that the controller would publish its file, were it to lead.
	MayPublish bool `json:"may_publish"`
}

func (Stance) format() format { return format{name: "stance", newest: 1, lenient: true} }

// Decision is the leader's account of one setting, for operators.
type Decision struct {
	Reason reason.Reason `json:"reason"`
	Signal string        `json:"signal,omitzero"`
	Text   string        `json:"text"`
	// Rate is what the law chose, a second, whether or not a pin beats it. It is zero if the law chose none.
	Rate float64 `json:"rate"`
	// Since is when the decision last changed in more than its readings.
	Since time.Time `json:"since"`
}

func (Decision) format() format { return format{name: "decision", newest: 1, lenient: true} }

// SameAs ignores the readings in the text, which differ at every tick. So a steady fleet logs and stores nothing.
func (d Decision) SameAs(other Decision) bool {
	return d.Reason == other.Reason && d.Signal == other.Signal && d.Rate == other.Rate && d.cause() == other.cause()
}

// cause tells apart the ways in which a signal can be missing. It drops digits, such as a growing age.
func (d Decision) cause() string {
	if d.Reason != reason.NoData && d.Reason != reason.Easing {
		return ""
	}
	return strings.Join(strings.FieldsFunc(d.Text, unicode.IsDigit), "")
}
