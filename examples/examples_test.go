package examples_test

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

func TestPolicyFilesLoad(t *testing.T) {
	files, _ := filepath.Glob("*/flyball.yaml")
	if len(files) == 0 {
		t.Fatal("no policy files")
	}
	for _, file := range files {
		if _, err := policy.LoadFile(file); err != nil {
			t.Error(err)
		}
	}
}

// TestServices runs each HTTP example on its own policy file.
func TestServices(t *testing.T) {
	testkit.Slow(t)
	type exchange struct{ path, want string }
	repeat := func(n int, path, want string) []exchange { return slices.Repeat([]exchange{{path, want}}, n) }
	for name, exchanges := range map[string][]exchange{
		"basic":  append(repeat(3, "/pay", "paid"), exchange{"/pay", "refused by policy per-user"}, exchange{"/metrics", "flyball_rate_limit"}),
		"cached": append(repeat(2, "/", "prices at"), exchange{"/", "(cached)"}),
		"deferred": {{"/password-reset", "sent"}, {"/newsletter", "sent"}, {"/newsletter", "deferred"},
			{"/password-reset", "sent"}},
		"llm": append(repeat(5, "/", "[DONE]"), exchange{"/", "refused by policy requests"}),
	} {
		t.Run(name, func(t *testing.T) {
			program, addr := filepath.Join(t.TempDir(), name), testserver.FreeAddr(t)
			if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", program, "./"+name).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			file, _ := filepath.Abs(filepath.Join(name, "flyball.yaml"))
			testserver.Start(t, testserver.Listens(addr), program, "-listen", addr, "-config.file", file)
			for i, e := range exchanges {
				resp, err := http.Get("http://" + addr + e.path)
				if err != nil {
					t.Fatal(err)
				}
				body, _ := io.ReadAll(resp.Body)
				if _ = resp.Body.Close(); !strings.Contains(string(body), e.want) {
					t.Errorf("request %d, %s: got %q, want %q", i, e.path, body, e.want)
				}
			}
		})
	}
}
