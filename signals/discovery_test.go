package signals

import (
	"context"
	"errors"
	"net"
	"testing"
)

func TestScraperFollowsAName(t *testing.T) {
	a := startAgent(t)
	a.work("shop", 0, 0, 0, 6)
	_, port, _ := net.SplitHostPort(a.addr())
	s, err := NewScraper(ScraperConfig{Targets: []string{"dns+agents:" + port}})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var c clock
	s.now = c.now
	gone := &net.DNSError{IsNotFound: true}
	for i, step := range []struct {
		addresses []string
		err       error
		read      bool
	}{{nil, gone, false}, {[]string{"127.0.0.1"}, nil, true}, {nil, errors.New("DNS is down"), true}, {nil, gone, false}} {
		s.lookupHost = func(context.Context, string) ([]string, error) { return step.addresses, step.err }
		c.advance(resolveEvery)
		for range 2 { // to look up, and to scrape
			s.Read(t.Context(), builtins("shop"))
			s.running.Wait()
		}
		if r := s.Read(t.Context(), builtins("shop"))["shop"]["queue"]; near(r, 6) != step.read {
			t.Errorf("step %d: %+v", i, r)
		}
	}
}
