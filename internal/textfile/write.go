package textfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// Create writes a new file that only its owner can read. If that fails, it leaves none behind.
func Create(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return nil
}

// Replace is Create for files of one folder that may exist. It writes all of them aside
// first, so that a full disk changes nothing, and a crash leaves each old or new.
func Replace(dir string, files map[string][]byte) error {
	drafts := map[string]string{}
	for name, data := range files {
		draft := filepath.Join(dir, ".shoal-"+rand.Text())
		if err := Create(draft, data); err != nil {
			return err
		}
		defer func() { _ = os.Remove(draft) }()
		drafts[name] = draft
	}
	for name, draft := range drafts {
		if err := os.Rename(draft, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
