package testserver

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Helm runs helm with none of the user's settings, and returns what it prints.
func Helm(t TB, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.Command(FindConda(t, "helm"), args...)
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir()}, &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("helm %s: %v\n%s%s", strings.Join(args, " "), err, out, &complaints)
	}
	return string(out)
}

// Manifest is Kubernetes objects, by "Kind/name". Of two with one name, it has the first.
type Manifest map[string]Object

// Object has the fields that it takes to run a pod's command.
type Object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct{ Template PodTemplate }
}

// PodTemplate is a pod with one container.
type PodTemplate struct {
	Spec struct {
		Containers []struct {
			Command []string
			Env     []struct{ Name, Value string }
			Mounts  []struct {
				Name string
				Path string `yaml:"mountPath"`
			} `yaml:"volumeMounts"`
		}
		Volumes []struct {
			Name   string
			Secret struct {
				Name string `yaml:"secretName"`
			}
			Projected struct {
				Sources []struct {
					ConfigMap struct{ Name string } `yaml:"configMap"`
				}
			}
		}
	}
}

// ParseManifest reads what `helm template` prints.
func ParseManifest(t TB, text string) Manifest {
	t.Helper()
	m := Manifest{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var o Object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return m
		}
		must(t, err)
		if key := o.Kind + "/" + o.Metadata.Name; m[key].Kind == "" {
			m[key] = o
		}
	}
}

// files gives what a Secret or a ConfigMap puts in a volume.
func (o Object) files(t TB) map[string][]byte {
	files := map[string][]byte{}
	for name, text := range o.Data {
		files[name] = []byte(text)
		if o.Kind == "Secret" {
			var err error
			files[name], err = base64.StdEncoding.DecodeString(text)
			must(t, err)
		}
	}
	return files
}

// Write puts the files of a Secret or a ConfigMap in a folder.
func (o Object) Write(t TB, dir string) {
	t.Helper()
	for name, data := range o.files(t) {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
}

// Pair is the certificate in a Secret.
func (m Manifest) Pair(t TB, secret string) tls.Certificate {
	t.Helper()
	files := m["Secret/"+secret].files(t)
	pair, err := tls.X509KeyPair(files["tls.crt"], files["tls.key"])
	must(t, err)
	return pair
}

// Pod is a container that is to run as a process. Its volumes are under Root.
type Pod struct {
	Root string
	// Env is NAME=value, as env(1) takes it.
	Env, Command []string
}

// Pod writes a template's volumes into a new folder. In its command and environment it moves the mounted
// paths there, and replaces each old text with the new one after it. It fails if a cluster's address is left.
func (m Manifest) Pod(t TB, template PodTemplate, name string, oldNew ...string) Pod {
	t.Helper()
	pod, container := Pod{Root: t.TempDir()}, template.Spec.Containers[0]
	for _, mount := range container.Mounts {
		dir := pod.Root + mount.Path
		oldNew = append([]string{mount.Path, dir}, oldNew...)
		must(t, os.MkdirAll(dir, 0o700))
		for _, source := range m.sources(template, mount.Name) {
			source.Write(t, dir)
		}
	}
	local := func(text string) string {
		text = strings.NewReplacer(oldNew...).Replace(strings.ReplaceAll(text, "$(POD_NAME)", name))
		if strings.Contains(text, ".svc") || strings.Contains(text, "=:") || strings.Contains(text, "0.0.0.0") {
			t.Fatalf("%s is not on loopback", text)
		}
		return text
	}
	for _, variable := range container.Env {
		pod.Env = append(pod.Env, local(variable.Name+"="+variable.Value))
	}
	for _, arg := range container.Command {
		pod.Command = append(pod.Command, local(arg))
	}
	pod.Command[0] = Program(t, pod.Command[0])
	return pod
}

func (m Manifest) sources(template PodTemplate, volume string) (sources []Object) {
	for _, v := range template.Spec.Volumes {
		if v.Name != volume {
			continue
		}
		sources = append(sources, m["Secret/"+v.Secret.Name])
		for _, source := range v.Projected.Sources {
			sources = append(sources, m["ConfigMap/"+source.ConfigMap.Name])
		}
	}
	return sources
}

// Start runs the pod with any more flags. It counts as started once it listens on addr.
func (p Pod) Start(t TB, addr string, flags ...string) *Process {
	t.Helper()
	return Start(t, Listens(addr), "env", slices.Concat(p.Env, p.Command, flags)...)
}

// ChartController is one of the chart's controllers, moved to loopback.
type ChartController struct {
	Pod
	Web, Etcd string // host:port
}

// Controllers gives the three of a release named flyball in the namespace limits. It also gives the
// replacements that point an agent's pod at them.
func (m Manifest) Controllers(t TB, oldNew ...string) (all [3]ChartController, toEtcd []string) {
	t.Helper()
	var toPeers []string
	for i := range all {
		host := fmt.Sprintf("flyball-%d.flyball-etcd.limits.svc", i)
		all[i].Web, all[i].Etcd = FreeAddr(t), FreeAddr(t)
		toPeers, toEtcd = append(toPeers, host+":2380", FreeAddr(t)), append(toEtcd, host+":2379", all[i].Etcd)
	}
	for i, c := range all {
		own := []string{":9770", c.Web, ":9773", FreeAddr(t), "0.0.0.0", "127.0.0.1", "127.0.0.1:2379", c.Etcd, "port=2379", "port=" + strings.TrimPrefix(c.Etcd, "127.0.0.1:")}
		all[i].Pod = m.Pod(t, m["StatefulSet/flyball"].Spec.Template, fmt.Sprint("flyball-", i), slices.Concat(toPeers, own, oldNew)...)
	}
	return all, toEtcd
}
