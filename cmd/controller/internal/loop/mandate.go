package loop

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/flyball/flyball/internal/wire"
)

// mandate decides whether this controller's policy file may replace the published one. It may if it
// is a later edit of that file: it has been the same, or comes from the same place. Any other file
// could be stale or meant for another fleet, so it takes an operator's act, which winning the lead is not.
type mandate struct {
	origin string // the host and path of this controller's file
	always bool   // it may replace any file

	mu sync.Mutex
	// published is the latest edition seen. It outlives a restore or a loss of etcd's data.
	published wire.File
	// upTo is the latest edition that this controller's file may replace.
	upTo int64
	// cluster is the published one or, until there is one, what this controller would publish.
	cluster string
}

func newMandate(config *Config) *mandate {
	host, _ := os.Hostname()
	paths := make([]string, len(config.Files))
	for i, file := range config.Files {
		paths[i], _ = filepath.Abs(file) // it has been opened
	}
	return &mandate{origin: host + ":" + strings.Join(paths, ","), always: config.Overrule, cluster: strings.ToLower(rand.Text()[:12])}
}

// observe takes what etcd holds, and the digest of this controller's file.
func (m *mandate) observe(stored wire.File, own uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if stored.Edition >= m.published.Edition {
		m.published, m.cluster = stored, cmp.Or(stored.Cluster, m.cluster)
	}
	if m.published.Digest == own || m.published.Origin == m.origin {
		m.upTo = m.published.Edition
	}
}

func (m *mandate) clusterID() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cluster
}

// grant lets this controller's file replace the one that is published now.
func (m *mandate) grant() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.upTo = m.published.Edition
}

// stance compares the digest of this controller's file with the published one. It also gives the
// record that etcd should hold while this controller leads.
func (m *mandate) stance(own uint64) (wire.Stance, wire.File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := m.published
	same := file.Edition > 0 && file.Digest == own
	stance := wire.Stance{Differs: file.Edition > 0 && !same, MayPublish: same || m.always || m.upTo == file.Edition}
	if stance.MayPublish && !same {
		// By the clock, so that it is later than any edition which etcd has lost.
		file = wire.File{Edition: max(file.Edition+1, time.Now().UnixMilli()), Digest: own, Origin: m.origin}
	}
	file.Cluster = m.cluster
	return stance, file
}
