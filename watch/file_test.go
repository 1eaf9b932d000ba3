package watch_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/wire"
	"github.com/flyball/flyball/watch"
)

func policies(nameAndRate ...string) []byte {
	text := "policies:\n"
	for i := 0; i < len(nameAndRate); i += 2 {
		text += "  - name: " + nameAndRate[i] + "\n    rate: " + nameAndRate[i+1] + "\n"
	}
	return []byte(text)
}

func followFile(t *testing.T, path string) *recorder {
	r := &recorder{t: t}
	file, err := watch.Policies([]string{path}, r.logger(), r.deliver)
	testkit.Must(t, err)
	r.Watcher = file.Watcher
	t.Cleanup(r.Close)
	if len(r.all()) != 1 {
		t.Fatal("Policies returned before it delivered")
	}
	return r
}

func TestFileIsReloadedAllOrNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "flyball.yaml")
		write := func(data []byte) {
			testkit.Must(t, os.WriteFile(path, data, 0o600))
			time.Sleep(time.Second)
		}
		write(policies("a", "1/s", "same", "1/s"))
		r := followFile(t, path)
		write(policies("a", "20/s", "same", "1/s"))
		if r.awaitRates(rates{"a": 20, "same": 1}).Settings["same"] != r.all()[0].Settings["same"] {
			t.Error("an unchanged policy has a new setting")
		}

		write(append(policies("a", "20/s", "same", "1/s"), "# only a comment\n"...))
		write(policies("a", "30/s", "same", "fast"))
		write(nil)
		testkit.Must(t, os.Remove(path))
		time.Sleep(time.Minute)
		if len(r.all()) != 2 || r.Refused() != 3 || !r.logged("flyball.yaml:5") || time.Since(r.LastContact()) < time.Minute {
			t.Errorf("%d snapshots, %d refusals, last contact %v ago", len(r.all()), r.Refused(), time.Since(r.LastContact()))
		}

		write(policies("same", "1/s"))
		if r.awaitRates(rates{"same": 1}); time.Since(r.LastContact()) > time.Second {
			t.Error("still stale")
		}
	})
}

func TestFileBeingWrittenIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "flyball.yaml")
		all := []string{"a", "1/s", "b", "1/s", "c", "1/s", "d", "1/s", "e", "1/s"}
		testkit.Must(t, os.WriteFile(path, policies(all...), 0o600))
		r := followFile(t, path)
		for n := 2; n <= len(all); n += 2 {
			testkit.Must(t, os.WriteFile(path, policies(all[:n]...), 0o600))
			time.Sleep(199 * time.Millisecond)
		}
		if time.Sleep(time.Second); len(r.all()) != 1 {
			t.Errorf("delivered %v", ratesOf(r.all()[1]))
		}
	})
}

func TestConfigMapSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		// The two versions have the same size and time.
		mount := func(version, rate string) {
			file := filepath.Join(dir, version, "flyball.yaml")
			testkit.Must(t, os.Mkdir(filepath.Dir(file), 0o700))
			testkit.Must(t, os.WriteFile(file, policies("a", rate), 0o600))
			testkit.Must(t, os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0)))
			testkit.Must(t, os.Symlink(version, filepath.Join(dir, "..next")))
			testkit.Must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
		}
		mount("..1", "1/s")
		testkit.Must(t, os.Symlink("..data/flyball.yaml", filepath.Join(dir, "flyball.yaml")))
		r := followFile(t, filepath.Join(dir, "flyball.yaml"))
		mount("..2", "2/s")
		r.awaitRates(rates{"a": 2})
	})
}

func TestReloadReadsAFileThatLooksUnchanged(t *testing.T) {
	path, loads := filepath.Join(t.TempDir(), "absent"), 0
	file, err := watch.Path(path, nil, func() (int, error) { return 1, nil }, func(n int) error { loads += n; return nil })
	testkit.Must(t, err)
	defer file.Close()
	if testkit.Must(t, file.Reload()); loads != 2 {
		t.Errorf("%d loads", loads)
	}
}

func TestAFolderThatChangesAsItIsReadIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		add := func(name string) { testkit.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
		add("a")
		add(".hidden")
		var used []int
		folder, err := watch.Path(dir, nil, func() ([]string, error) {
			files, err := watch.Files(dir)
			if len(files) == 2 {
				add("c")
			}
			return files, err
		}, func(files []string) error {
			used = append(used, len(files))
			return nil
		})
		testkit.Must(t, err)
		add("b")
		time.Sleep(time.Minute)
		folder.Close()
		if !slices.Equal(used, []int{1, 3}) {
			t.Errorf("used sets of %v files", used)
		}
	})
}

func TestMissingFileFailsAtTheStart(t *testing.T) {
	_, err := watch.Policies([]string{filepath.Join(t.TempDir(), "absent.yaml")}, nil, func(*wire.Snapshot) { t.Error("delivered") })
	if err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("got %v", err)
	}
}
