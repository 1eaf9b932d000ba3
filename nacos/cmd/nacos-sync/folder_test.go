package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOpeningAFolderKeepsItsFilesAndAddsTheRest(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "shop.yml"), []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := openFolder(dir, []string{"shop.yml", "search"}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"shop.yml": "old", "search.yaml": ""} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, ids := range [][]string{{"team/shop"}, {".shop"}, {""}, {"shop", "shop.yaml"}} {
		if _, err := openFolder(t.TempDir(), ids); err == nil {
			t.Errorf("took %q", ids)
		}
	}
	for _, address := range []string{"nacos:8848", "http://nacos", "http://nacos:99999", "%"} {
		if new(flags).addServer(address) == nil {
			t.Errorf("took %q", address)
		}
	}
}
