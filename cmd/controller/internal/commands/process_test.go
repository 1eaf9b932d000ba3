package commands

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

// start runs the controller or the agent. Calling stop ends it, and returns all that it wrote.
func start(t *testing.T, program string, args ...string) (stop func() string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "output")
	output, err := os.Create(path)
	testkit.Must(t, err)
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = output, output
	testkit.Must(t, cmd.Start())
	stop = sync.OnceValue(func() string {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
		text, _ := os.ReadFile(path)
		return string(text)
	})
	t.Cleanup(func() {
		if text := stop(); t.Failed() {
			t.Logf("%s wrote:\n%s", program, text)
		}
	})
	return stop
}
