package etcdstore

import (
	"context"
	"crypto/rand"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/flyball/flyball/internal/wire"
)

// Ask stores a question, and returns the name under which agents answer it. It stays until withdraw
// is called, or for a few seconds after the caller dies.
func (s *Store) Ask(ctx context.Context, question wire.Question) (name string, withdraw func(), err error) {
	value, err := wire.Encode(question)
	if err != nil {
		return "", nil, err
	}
	lease, err := s.grant(ctx, leaseTTL)
	if err != nil {
		return "", nil, err
	}
	// Agents answer in order of name, and so of age.
	name, withdraw = time.Now().UTC().Format("20060102T150405.000Z-")+rand.Text()[:8], func() { lease.revoke(context.WithoutCancel(ctx)) }
	_, err = s.do(ctx, clientv3.OpPut(s.prefix+wire.QuestionsDir+name, string(value), clientv3.WithLease(lease.id)))
	if err != nil {
		withdraw()
		return "", nil, err
	}
	return name, withdraw, nil
}
