package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
)

var (
	fence       = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	mention     = regexp.MustCompile(`docs/[a-z]+\.md`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	checked := 0
	for _, page := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := match[1]
			if strings.Contains(target, "://") {
				continue
			}
			checked++
			file, anchor, hasAnchor := strings.Cut(target, "#")
			path := page
			if file != "" {
				path = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %s: no such file", page, target)
			} else if hasAnchor && !slices.Contains(anchors(t, path), anchor) {
				t.Errorf("%s: %s: no such heading", page, target)
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

func TestCommentsNamePagesThatExist(t *testing.T) {
	named := 0
	for _, file := range files(t, ".go", ".yaml", ".conf", ".cfg", ".js", ".txt", "Caddyfile") {
		for _, page := range mention.FindAllString(prose(t, file), -1) {
			named++
			if _, err := os.Stat(filepath.Join("..", page)); err != nil {
				t.Errorf("%s: %s: no such page", file, page)
			}
		}
	}
	if named == 0 {
		t.Error("found no page named")
	}
}

// files lists the repository's own files with these endings, and none that it has fetched or built.
func files(t *testing.T, endings ...string) (paths []string) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".tools", "dist", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(path, ending) }):
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// prose is a page without its blocks of code.
func prose(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	return fence.ReplaceAllString(string(text), "")
}

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, path string) (names []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
