package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/prometheus/common/config"

	"github.com/flyball/flyball/cmd/controller/internal/loop"
)

// maxStatusBytes keeps a wrong URL from filling memory.
const maxStatusBytes = 64 << 20

func (s *server) prepareClient() error {
	if s.ControllerURL == "" {
		return nil
	}
	u, err := url.Parse(s.ControllerURL)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--controller.url must be an http or https URL with no user or query; credentials go in --controller.http-config")
	}
	s.ControllerURL = u.JoinPath("api/v1/policies").String()
	settings := new(config.DefaultHTTPClientConfig)
	if s.HTTPConfigFile != "" {
		settings, _, err = config.LoadHTTPConfigFile(s.HTTPConfigFile)
		if err != nil {
			return fmt.Errorf("--controller.http-config: %w", err)
		}
	}
	s.client, err = config.NewClientFromConfig(*settings, "flyball")
	return err
}

// live asks the controller, which alone has readings and forecasts.
func (s *server) live(ctx context.Context) (status loop.Status, err error) {
	if s.client == nil {
		return status, errors.New("live readings and forecasts need `controller mcp --controller.url=URL`")
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.ControllerURL, nil)
	if err != nil {
		return status, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return status, fmt.Errorf("the controller did not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return status, fmt.Errorf("the controller answered %s", response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status); err != nil {
		return status, fmt.Errorf("the controller's answer: %w", err)
	}
	return status, nil
}

// read gives the live status if it can. Otherwise it gives the one in etcd, with a note that says why.
func (s *server) read(ctx context.Context) (status loop.Status, note string, err error) {
	status, err = s.live(ctx)
	if err == nil {
		return status, "", nil
	}
	note = "This is from etcd, without live readings: " + err.Error()
	status, err = loop.ReadStatus(ctx, s.Store)
	return status, note, err
}
