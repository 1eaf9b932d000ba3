package nacos_test

import (
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"

	"github.com/flyball/flyball/nacos"
)

// client records calls. Each config's text is its data id.
type client struct {
	config_client.IConfigClient
	calls     []string
	listeners []vo.ConfigParam
}

func (c *client) GetConfig(p vo.ConfigParam) (string, error) {
	c.calls = append(c.calls, "read")
	return p.DataId, nil
}

func (c *client) ListenConfig(p vo.ConfigParam) error {
	c.calls, c.listeners = append(c.calls, "listen"), append(c.listeners, p)
	return nil
}

func (c *client) CancelListenConfig(vo.ConfigParam) error { return nil }

func TestNoRequestComesBetweenOneListenerAndTheNext(t *testing.T) {
	c := &client{}
	source, err := nacos.Follow(t.Context(), nacos.Config{Client: c, DataIDs: []string{"shop", "search"}})
	if err != nil {
		t.Fatal(err)
	}
	source.Close()
	if !slices.Equal(c.calls, []string{"read", "read", "listen", "listen"}) {
		t.Errorf("the calls were %v", c.calls)
	}

	var pushes sync.WaitGroup
	for _, p := range c.listeners {
		pushes.Go(func() { p.OnChange("", p.Group, p.DataId, "new "+p.DataId) })
	}
	pushes.Wait()
	want := map[string][]byte{"shop": []byte("new shop"), "search": []byte("new search")}
	if got := source.Files(); !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the files are %q", got)
	}
}
