package scripts_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

func TestNoticesCoverWhatIsLinked(t *testing.T) {
	testkit.Slow(t)
	script := exec.CommandContext(t.Context(), "./notices.sh")
	script.Stderr = t.Output()
	notices, err := script.Output()
	testkit.Must(t, err)
	for text, want := range map[string]bool{
		"==== Go: LICENSE":                    true,
		"==== go.etcd.io/etcd/server/v3 v":    true,
		"==== github.com/redis/go-redis/v9 v": true,
		"NOTICE\n\nPrometheus":                true,
		"==== github.com/prometheus/client_golang/internal/github.com/golang/gddo: LICENSE": true,
		"==== go.uber.org/goleak": false, // only tests use it
	} {
		if strings.Contains(string(notices), text) != want {
			t.Errorf("whether the notices have %q should be %v", text, want)
		}
	}
}
