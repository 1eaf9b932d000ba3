package embedetcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

// What members ask of each other, beside etcd's own traffic. Each is a POST, and is answered in JSON.
const (
	blankPath      = "/flyball/blank"
	quorumPath     = "/flyball/quorum"
	joinPath       = "/flyball/join"
	defragmentPath = "/flyball/defragment"
)

const (
	// askTimeout bounds a question that takes no work to answer.
	askTimeout = 2 * time.Second
	// joinTimeout bounds two changes of membership, and an election before them.
	joinTimeout = 5 * time.Second
	// maxAnswer is far above a list of members, or an error.
	maxAnswer = 1 << 16
)

// peers is the port on which a member hears from the others, and its way to ask them.
type peers struct {
	cluster *Cluster
	blank   atomic.Bool
	mux     *http.ServeMux
	server  *http.Server
	client  *http.Client
}

func listenToPeers(c *Cluster, blank bool) (*peers, error) {
	info := c.peerTLS()
	secure, err := info.ClientConfig()
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(c.Self)
	listener, err := transport.NewListenerWithOpts(c.listenAddress(port), "https",
		transport.WithTLSInfo(&info), transport.WithTimeout(rafthttp.ConnReadTimeout, rafthttp.ConnWriteTimeout))
	if err != nil {
		return nil, err
	}
	p := &peers{cluster: c, mux: http.NewServeMux()}
	p.client = &http.Client{Transport: &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}}
	p.server = &http.Server{Handler: p.mux, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	p.blank.Store(blank)
	p.answer(blankPath, func(*http.Request) (any, error) { return p.blank.Load(), nil })
	go func() { _ = p.server.Serve(listener) }() // until close
	return p, nil
}

// serve adds what only a member whose etcd has started can answer.
func (p *peers) serve(s *Server) {
	etcd := etcdhttp.NewPeerHandler(s.etcd.GetLogger(), s.etcd.Server)
	p.mux.Handle("/", etcd)
	// A newcomer takes its ID from the first to answer here. One that lagged would give it the ID that was removed.
	p.mux.HandleFunc("/members", func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.currentMembers(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		etcd.ServeHTTP(w, r)
	})
	p.answer(quorumPath, func(r *http.Request) (any, error) {
		_, err := s.currentMembers(r.Context())
		return nil, err
	})
	p.answer(joinPath, func(r *http.Request) (any, error) { return s.admit(r.Context(), r.FormValue("from")) })
	p.answer(defragmentPath, func(r *http.Request) (any, error) { return nil, s.defragment(r.Context()) })
}

func (p *peers) close() { _ = p.server.Close() }

func (p *peers) answer(path string, reply func(*http.Request) (any, error)) {
	p.mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		value, err := reply(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(value)
	})
}

func (p *peers) ask(ctx context.Context, timeout time.Duration, member, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	target := peerURL(member)
	target.Path, target.RawQuery = path, url.Values{"from": {p.cluster.Self}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", member, errors.Unwrap(err)) // without the URL
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", member, err)
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s is in no cluster yet", member)
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s: %s", member, strings.TrimSpace(string(body)))
	}
	return json.Unmarshal(body, answer)
}

func (p *peers) isBlank(ctx context.Context, member string) (blank bool, err error) {
	err = p.ask(ctx, askTimeout, member, blankPath, &blank)
	return blank, err
}

// allBlank reports whether every other member says that it has no data.
func (p *peers) allBlank(ctx context.Context) bool {
	for _, member := range p.cluster.others() {
		if blank, err := p.isBlank(ctx, member); err != nil || !blank {
			return false
		}
	}
	return true
}

// anyQuorum reports whether some other member can reach a quorum.
func (p *peers) anyQuorum(ctx context.Context) bool {
	return slices.ContainsFunc(p.cluster.others(), func(member string) bool {
		return p.ask(ctx, askTimeout, member, quorumPath, new(any)) == nil
	})
}

// join asks the others in turn to take this member in, and returns the members that the cluster then has.
func (p *peers) join(ctx context.Context) (members []string, _ error) {
	var refusals []error
	for _, member := range p.cluster.others() {
		err := p.ask(ctx, joinTimeout, member, joinPath, &members)
		if err == nil {
			return members, nil
		}
		refusals = append(refusals, err)
	}
	return nil, errors.Join(refusals...)
}
