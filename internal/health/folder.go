package health

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Folder is a set of Lua checks read from disk. A nil Folder is empty.
type Folder struct {
	programs map[string]*program // by group/Kind as the folders spell it
	hash     string
}

// LoadFolder reads dir/GROUP/KIND/health.lua, and dir/KIND/health.lua for the
// core group. In a folder's name, _ stands for any text. A script that cannot be
// read or compiled makes its own kind Unknown and is not an error here.
func LoadFolder(dir string) (*Folder, error) {
	if nested := filepath.Join(dir, "resource_customizations"); isDir(nested) {
		dir = nested
	}
	keys, err := scriptKeys(dir)
	if err != nil {
		return nil, fmt.Errorf("health scripts: %w; give a readable folder that holds GROUP/KIND/health.lua", err)
	}
	f := &Folder{programs: map[string]*program{}}
	hash := sha256.New()
	for _, key := range keys {
		source, err := textfile.Read(filepath.Join(dir, key, "health.lua"))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			f.programs[key] = brokenProgram(fmt.Errorf("the health script cannot be read: %w", err))
		default:
			f.programs[key] = newProgram(string(source), true)
		}
		_, _ = fmt.Fprintf(hash, "%q %q %t\n", key, source, err == nil)
	}
	if len(f.programs) > 0 {
		f.hash = hex.EncodeToString(hash.Sum(nil)[:16])
	}
	return f, nil
}

// Hash identifies the scripts wherever they are mounted. It is "" when there are none.
func (f *Folder) Hash() string {
	if f == nil {
		return ""
	}
	return f.hash
}

func (f *Folder) script(key string) *program {
	if f == nil {
		return nil
	}
	if exact, ok := f.programs[key]; ok {
		return exact
	}
	for _, folder := range slices.Sorted(maps.Keys(f.programs)) {
		if ok, _ := path.Match(strings.ReplaceAll(folder, "_", "*"), key); ok && strings.Contains(folder, "_") {
			return f.programs[folder]
		}
	}
	return nil
}

// scriptKeys lists the folders one and two levels down, in a fixed order.
func scriptKeys(dir string) ([]string, error) {
	groups, err := subfolders(dir)
	if err != nil {
		return nil, err
	}
	keys := slices.Clone(groups)
	for _, group := range groups {
		kinds, err := subfolders(filepath.Join(dir, group))
		if err != nil && group != "lost+found" {
			return nil, err
		}
		for _, kind := range kinds {
			keys = append(keys, group+"/"+kind)
		}
	}
	return keys, nil
}

// subfolders follows links and skips hidden names, as a mounted ConfigMap needs.
func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && isDir(filepath.Join(dir, name)) {
			names = append(names, name)
		}
	}
	return names, err
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}
