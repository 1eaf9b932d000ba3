package watch_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/internal/caps"
	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/watch"
)

// files are texts by path. A nil text removes the file or folder.
type files map[string][]byte

type folder struct {
	*recorder
	dir     string
	watcher *watch.PolicyWatcher
}

// inFolder runs a test on virtual time, with a watcher of some paths in a new folder, or of the folder itself.
func inFolder(t *testing.T, first files, test func(*folder), paths ...string) {
	synctest.Test(t, func(t *testing.T) {
		f := &folder{recorder: &recorder{t: t}, dir: t.TempDir()}
		f.write(first)
		watched := []string{f.dir}
		for i, path := range paths {
			watched = append(watched[:i], filepath.Join(f.dir, path))
		}
		var err error
		f.watcher, err = watch.Policies(watched, f.logger(), f.deliver)
		testkit.Must(t, err)
		defer f.watcher.Close()
		test(f)
	})
}

func (f *folder) write(changes files) {
	for name, text := range changes {
		path := filepath.Join(f.dir, name)
		testkit.Must(f.t, os.RemoveAll(path))
		if text != nil {
			testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
			testkit.Must(f.t, os.WriteFile(path, text, 0o600))
		}
	}
	time.Sleep(time.Second)
}

// expect takes each policy in force as "file rate".
func (f *folder) expect(inForce map[string]string, refused ...string) {
	f.t.Helper()
	latest, got := f.all()[len(f.all())-1], map[string]string{}
	for name, setting := range latest.Settings {
		got[name] = fmt.Sprint(latest.Sources[name].File, " ", setting.Rate)
	}
	refusals := f.watcher.Refusals()
	if !maps.Equal(got, inForce) || len(refusals) != len(refused) {
		f.t.Fatalf("in force: %v; refused: %v", got, refusals)
	}
	for _, file := range refused {
		if refusals[file] == "" {
			f.t.Fatalf("refused %v, and not %s", refusals, file)
		}
	}
}

func twoTeams() files { return files{"a.yaml": policies("p", "1/s"), "b.yml": policies("q", "2/s")} }

func TestAMistakeHoldsUpOnlyItsOwnFile(t *testing.T) {
	inFolder(t, twoTeams(), func(f *folder) {
		f.write(files{"a.yaml": []byte("policies: ["), "b.yml": policies("r", "3/s")})
		f.expect(map[string]string{"p": "a.yaml 1", "r": "b.yml 3"}, "a.yaml")
		f.write(files{"b.yml": nil, "team/c.yaml": policies("s", "4/s")})
		f.expect(map[string]string{"p": "a.yaml 1", "s": "team/c.yaml 4"}, "a.yaml")
		f.write(files{"a.yaml": []byte("policies: []")})
		f.expect(map[string]string{"s": "team/c.yaml 4"})
	})
}

func TestAFolderWithAMistakeStarts(t *testing.T) {
	inFolder(t, files{"a.yaml": policies("p", "fast"), "b.yaml": policies("q", "2/s")}, func(f *folder) {
		f.expect(map[string]string{"q": "b.yaml 2"}, "a.yaml")
		if !f.logged("a.yaml:3") || f.watcher.Refused() != 1 {
			t.Errorf("counted %d, and logged %s", f.watcher.Refused(), &f.log)
		}
	})
}

func TestANameInTwoFilesStaysWithTheOneInForce(t *testing.T) {
	inFolder(t, twoTeams(), func(f *folder) {
		f.write(files{"a.yaml": policies("p", "5/s", "q", "9/s"), "b.yml": policies("q", "3/s")})
		f.expect(map[string]string{"p": "a.yaml 1", "q": "b.yml 3"}, "a.yaml")
		if !f.logged(`a.yaml: the policy \"q\" is also in ` + filepath.Join(f.dir, "b.yml")) {
			t.Errorf("logged %s", &f.log)
		}
		f.write(files{"b.yml": []byte("nonsense")})
		f.expect(map[string]string{"p": "a.yaml 1", "q": "b.yml 3"}, "a.yaml", "b.yml")
		f.write(files{"b.yml": nil})
		f.expect(map[string]string{"p": "a.yaml 5", "q": "a.yaml 9"})
	})
}

func TestAMoveLeavesNoGap(t *testing.T) {
	inFolder(t, twoTeams(), func(f *folder) {
		f.write(files{"a.yaml": policies("q", "2/s"), "b.yml": policies("p", "1/s")})
		f.expect(map[string]string{"p": "b.yml 1", "q": "a.yaml 2"})
		f.write(files{"a.yaml": nil, "c.yaml": policies("q", "fast")})
		f.expect(map[string]string{"p": "b.yml 1", "q": "c.yaml 2"}, "c.yaml")
		f.write(files{"c.yaml": policies("q", "3/s")})
		f.expect(map[string]string{"p": "b.yml 1", "q": "c.yaml 3"})
		for _, s := range f.all() {
			if len(s.Settings) != 2 {
				t.Errorf("delivered %v", ratesOf(s))
			}
		}
	})
}

func TestAnEmptiedOrMissingPathKeepsItsPolicies(t *testing.T) {
	first := files{"x/f.yaml": policies("p", "1/s"), "y/f.yaml": policies("q", "2/s"), "z.conf": policies("r", "3/s")}
	inFolder(t, first, func(f *folder) {
		f.write(files{"x/f.yaml": nil, "y": nil, "z.conf": nil})
		f.expect(map[string]string{"p": "x/f.yaml 1", "q": "y/f.yaml 2", "r": "z.conf 3"}, "x", "y", "z.conf")
		f.write(files{"y/g.yaml": policies("p", "4/s")})
		f.expect(map[string]string{"p": "y/g.yaml 4", "r": "z.conf 3"}, "z.conf")
	}, "x", "y", "z.conf")
}

func TestEditorsFilesAreIgnored(t *testing.T) {
	inFolder(t, twoTeams(), func(f *folder) {
		copied := policies("p", "9/s")
		f.write(files{".a.yaml.swp": copied, "a.yaml~": copied, "#a.yaml#": copied, "a.yaml.tmp": copied, "4913": {}, "README.md": copied})
		testkit.Must(t, os.Symlink("ann@host.123", filepath.Join(f.dir, ".#a.yaml")))
		f.write(nil)
		f.expect(map[string]string{"p": "a.yaml 1", "q": "b.yml 2"})
	})
}

func TestAConfigMapFolder(t *testing.T) {
	inFolder(t, nil, func(f *folder) {
		f.expect(map[string]string{})
		link := func(target, name string) {
			testkit.Must(t, os.Symlink(target, filepath.Join(f.dir, "..tmp")))
			testkit.Must(t, os.Rename(filepath.Join(f.dir, "..tmp"), filepath.Join(f.dir, name)))
		}
		f.write(files{"..1/a.yaml": policies("p", "1/s"), "..2/b.yaml": policies("p", "2/s")})
		link("..1", "..data")
		link("..data/a.yaml", "a.yaml")
		f.write(nil)
		// The kubelet swaps the data, and only then mends the links.
		link("..2", "..data")
		f.write(nil)
		f.expect(map[string]string{"p": "a.yaml 1"}, "a.yaml")
		link("..data/b.yaml", "b.yaml")
		f.write(files{"a.yaml": nil, "..1": nil})
		f.expect(map[string]string{"p": "b.yaml 2"})
	})
}

func TestTheFileThatMakesTooManyPoliciesIsRefused(t *testing.T) {
	var many strings.Builder
	for i := range caps.Policies {
		fmt.Fprintf(&many, "{name: n%d, rate: 1/s},", i)
	}
	inFolder(t, twoTeams(), func(f *folder) {
		f.write(files{"a.yaml": []byte("policies: [" + many.String() + "]")})
		f.expect(map[string]string{"p": "a.yaml 1", "q": "b.yml 2"}, "a.yaml")
	})
}
