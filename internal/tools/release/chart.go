package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/shoal-fleet/shoal/internal/tools/release/archive"
)

type chart struct {
	Name, Version, AppVersion string

	dir fs.FS
}

func readChart(dir string) (chart, error) {
	c := chart{dir: os.DirFS(dir)}
	data, err := fs.ReadFile(c.dir, "Chart.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &c)
	}
	if err != nil {
		return c, fmt.Errorf("reading the chart in %s: %w", dir, err)
	}
	return c, nil
}

// pack returns what `helm package` would, but with no dates in it, and no hidden files.
func (c chart) pack() ([]byte, error) {
	var files []archive.File
	err := fs.WalkDir(c.dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.Contains("/"+name, "/.") {
			return err
		}
		data, err := fs.ReadFile(c.dir, name)
		files = append(files, archive.File{Name: path.Join(c.Name, name), Mode: 0o644, Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	return archive.Tarball(files)
}
