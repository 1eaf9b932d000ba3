package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
	"github.com/flyball/flyball/policy"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.FromSlash(name))
	testkit.Must(t, err)
	return string(data)
}

// checkCommand gives a command line to its program's own parser. Any policy that it names must be among these.
func checkCommand(t *testing.T, command []string, policies []policy.Policy) {
	t.Helper()
	// Flags are parsed in order, so the program reaches this bad one, and stops, only if all before it are good.
	args := append(slices.Clone(command[1:]), "--log.level=last")
	out, _ := exec.Command(testserver.Program(t, path.Base(command[0])), args...).CombinedOutput()
	if !strings.Contains(string(out), "--log.level: ") {
		t.Errorf("%v: %s", command, out)
	}
	for _, arg := range command {
		if names, ok := strings.CutPrefix(arg, "--proxy.policy="); ok {
			for name := range strings.SplitSeq(names, ",") {
				if !slices.ContainsFunc(policies, func(p policy.Policy) bool { return p.Name == name }) {
					t.Errorf("%v: no policy %s", command, name)
				}
			}
		}
	}
}

func TestDockerfile(t *testing.T) {
	_, last, _ := strings.Cut(read(t, "Dockerfile"), "\nCMD ")
	var command []string
	testkit.Must(t, json.Unmarshal([]byte(last), &command))
	checkCommand(t, command, nil)
}

func TestSystemdUnits(t *testing.T) {
	for _, name := range []string{"controller", "agent"} {
		unit := strings.ReplaceAll(read(t, "systemd/flyball-"+name+".service"), "\\\n", "")
		commands := regexp.MustCompile(`(?m)^Exec\w+=(/usr/local/bin/.*)`).FindAllStringSubmatch(unit, -1)
		if len(commands) == 0 {
			t.Errorf("the %s's unit runs nothing", name)
		}
		for _, command := range commands {
			checkCommand(t, strings.Fields(command[1]), nil)
		}
	}
}

func TestCompose(t *testing.T) {
	policies, err := policy.LoadFile("compose/policies/flyball.yaml")
	testkit.Must(t, err)
	var file struct {
		Services map[string]struct{ Command, Ports, Volumes []string }
	}
	testkit.Must(t, yaml.Unmarshal([]byte(read(t, "compose/compose.yaml")), &file))
	checkCommand(t, file.Services["controller"].Command, policies)
	checkCommand(t, file.Services["agent"].Command, policies)
	for name, service := range file.Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
		for _, volume := range service.Volumes {
			if source, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(source, ".") {
				_, err := os.Stat(filepath.Join("compose", source))
				testkit.Must(t, err)
			}
		}
	}
}
