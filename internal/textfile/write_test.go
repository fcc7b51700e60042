package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestWritesArePrivateAndLeaveNoDraft(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := Create(path, []byte("other")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create over a file: %v", err)
	}
	if Replace(dir, map[string][]byte{"absent/key": nil}) == nil {
		t.Error("Replace wrote into a folder that does not exist")
	}
	if err := Replace(dir, map[string][]byte{"key": []byte("new")}); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || string(data) != "new" || len(entries) != 1 {
		t.Errorf("the file is %v (%v) with %q, among %v", info, err, data, entries)
	}
}
