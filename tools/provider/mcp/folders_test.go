package mcp

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// A link stands in for what macOS does with letter case: one folder under two names.
func TestAFolderIsKnownUnderAnotherName(t *testing.T) {
	dir := t.TempDir()
	home := filepath.Join(dir, "home")
	alias := filepath.Join(dir, "alias")
	beside := filepath.Join(dir, "home2")
	data := filepath.Join(home, "data")
	if err := errors.Join(os.MkdirAll(data, 0o700), os.Mkdir(beside, 0o700), os.Symlink(home, alias)); err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string]bool{data: true, home: true, alias: true, dir: true, beside: false} {
		if got := Within(folder, data); got != want {
			t.Errorf("Within(%s, %s) is %v", folder, data, got)
		}
	}
	if Within(data, home) {
		t.Error("a folder lies within its own child")
	}
}
