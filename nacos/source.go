package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

const (
	// startTimeout is how long Follow may hold up the start of a service.
	startTimeout = 2 * time.Second
	// readEvery is how soon a change that the SDK missed is found. It loses a push, or a reconnection, that
	// comes while it is fetching another change, and would itself notice only after five minutes.
	readEvery = 5 * time.Second
)

// Config says which configs to follow.
type Config struct {
	// Client has the addresses, the namespace and the credentials. It allows one listener for each
	// config, so nothing else may listen to these through it. Close it after the Source.
	Client config_client.IConfigClient
	// Group defaults to DEFAULT_GROUP.
	Group string
	// DataIDs each name one policy file.
	DataIDs []string
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Source has the latest text of each config. It is safe for concurrent use.
type Source struct {
	config  Config
	changed chan struct{}
	stop    context.CancelFunc

	mu        sync.Mutex
	files     map[string][]byte
	pushes    int // how many the listeners have had
	listening map[string]bool
}

// Follow fails on a bad Config, but never because Nacos is down: it waits two seconds at most, or
// until ctx ends, and then goes on trying. The Source runs until Close, whatever becomes of ctx.
func Follow(ctx context.Context, cfg Config) (*Source, error) {
	if cfg.Client == nil || len(cfg.DataIDs) == 0 || slices.Contains(cfg.DataIDs, "") {
		return nil, errors.New("nacos: set Client, and DataIDs of which none is empty")
	}
	cfg.Group, cfg.Logger = cmp.Or(cfg.Group, constant.DEFAULT_GROUP), cmp.Or(cfg.Logger, slog.Default())
	running, stop := context.WithCancel(context.Background())
	s := &Source{config: cfg, changed: make(chan struct{}, 1), stop: stop, files: map[string][]byte{}, listening: map[string]bool{}}
	allRead := make(chan struct{})
	go s.run(running, sync.OnceFunc(func() { close(allRead) }))
	select {
	case <-allRead:
	case <-ctx.Done():
	case <-time.After(startTimeout):
		cfg.Logger.Warn("Nacos has not given every policy file; starting without the rest", "read", len(s.Files()), "of", len(cfg.DataIDs))
	}
	return s, nil
}

// run reads one config at a time, since the SDK fails requests that are made while it connects.
func (s *Source) run(ctx context.Context, allRead func()) {
	for failing := false; ctx.Err() == nil; {
		var err error
		for _, dataID := range s.config.DataIDs {
			if ctx.Err() == nil {
				err = errors.Join(err, s.read(dataID))
			}
		}
		err = errors.Join(err, s.listen(ctx))
		if err == nil {
			allRead()
		} else if !failing && ctx.Err() == nil {
			s.config.Logger.Error("cannot read policy files from Nacos; retrying", "err", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(readEvery):
		}
	}
}

func (s *Source) read(dataID string) error {
	s.mu.Lock()
	pushes := s.pushes
	s.mu.Unlock()
	text, err := s.config.Client.GetConfig(vo.ConfigParam{DataId: dataID, Group: s.config.Group})
	if err != nil {
		return fmt.Errorf("%s: %w", dataID, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pushes == pushes || !s.listening[dataID] { // or else the text may already be old
		s.setLocked(dataID, text)
	}
	return nil
}

// listen takes only configs that have been read: the SDK tells a listener of what differs from the last read.
// It takes them all at once, since the SDK does not tell Nacos of one that is added while it tells of another.
func (s *Source) listen(ctx context.Context) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for dataID := range s.files {
		if !s.listening[dataID] && ctx.Err() == nil {
			failed := s.config.Client.ListenConfig(vo.ConfigParam{DataId: dataID, Group: s.config.Group, OnChange: s.pushed})
			s.listening[dataID], err = failed == nil, errors.Join(err, failed)
		}
	}
	return err
}

func (s *Source) pushed(_, _, dataID, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pushes++
	s.setLocked(dataID, text)
}

func (s *Source) setLocked(dataID, text string) {
	if old, known := s.files[dataID]; known && string(old) == text {
		return
	}
	s.files[dataID] = []byte(text)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Files returns the text of each config that has been read, by data id. One that does not exist is empty.
func (s *Source) Files() map[string][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.files)
}

// Changed receives a value after Files has changed.
func (s *Source) Changed() <-chan struct{} { return s.changed }

// Close stops listening.
func (s *Source) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for dataID := range s.listening {
		_ = s.config.Client.CancelListenConfig(vo.ConfigParam{DataId: dataID, Group: s.config.Group}) // it fails only if listening did
	}
	clear(s.listening)
}
