package deploy

import (
	"encoding/json"
	"errors"
	"io"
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

type container struct {
	Image        string
	Command      []string
	VolumeMounts []struct {
		MountPath string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// object has the fields of a Kubernetes object that must agree with flyball.
type object struct {
	Data map[string]string
	Spec struct {
		Template struct {
			Spec struct{ Containers []container }
		}
	}
}

func TestKubernetes(t *testing.T) {
	var policies []policy.Policy
	var containers []container
	decoder := yaml.NewDecoder(strings.NewReader(read(t, "kubernetes/controller.yaml") + "---\n" + read(t, "kubernetes/sidecar.yaml")))
	for {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		if text, ok := o.Data["flyball.yaml"]; ok {
			policies, err = policy.Parse("the ConfigMap", []byte(text))
			testkit.Must(t, err)
		}
		containers = append(containers, o.Spec.Template.Spec.Containers...)
	}
	containers = slices.DeleteFunc(containers, func(c container) bool { return c.Image != "flyball:local" })
	if len(containers) != 2 {
		t.Fatalf("got %v, want a controller and an agent", containers)
	}
	for _, c := range containers {
		checkCommand(t, c.Command, policies)
		mounted := map[string]bool{}
		for _, mount := range c.VolumeMounts {
			mounted[mount.MountPath] = true
		}
		for _, arg := range c.Command {
			if _, file, ok := strings.Cut(arg, "file="); ok && !mounted[path.Dir(file)] {
				t.Errorf("nothing is mounted for %s", arg)
			}
		}
	}
}
