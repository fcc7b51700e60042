package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/tools/release/archive"
)

var (
	releaseTag = regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)
	fileWord   = regexp.MustCompile(`^\w[\w.+-]*$`)
)

func (r release) dist(list string) error {
	platforms, err := parsePlatforms(list)
	if err != nil {
		return err
	}
	version := strings.TrimPrefix(r.version, "v")
	if !fileWord.MatchString(version) {
		return fmt.Errorf("version %q cannot be part of a file's name; use letters, digits, dots and dashes", r.version)
	} else if releaseTag.MatchString(r.version) && version != r.chart.AppVersion {
		return fmt.Errorf("the release is %s, but the chart would install %s; set appVersion in Chart.yaml", version, r.chart.AppVersion)
	}
	files := map[string][]byte{}
	if err := r.packCharts(files); err != nil {
		return err
	}
	for _, p := range platforms {
		suffix := fmt.Sprintf("_%s_%s_%s", version, p.os, p.arch)
		files[r.archiveName(p)], err = r.programArchive(p)
		if err != nil {
			return err
		}
		if p.os != "linux" {
			continue
		}
		files["shoal-image"+suffix+".tar"], err = r.image(p)
		if err != nil {
			return err
		}
	}
	files["shoal.yaml"], err = r.krewManifest(platforms, files)
	if err != nil {
		return err
	}
	return r.replaceDist(files)
}

func (r release) packCharts(files map[string][]byte) error {
	manifests, err := filepath.Glob(filepath.Join(r.root, "charts", "*", "Chart.yaml"))
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		c, err := readChart(filepath.Dir(manifest))
		if err != nil {
			return err
		}
		if c.AppVersion != r.chart.AppVersion {
			return fmt.Errorf("the chart %s would install %s and not %s; set appVersion in its Chart.yaml",
				c.Name, c.AppVersion, r.chart.AppVersion)
		}
		files[fmt.Sprintf("%s-%s.tgz", c.Name, c.Version)], err = c.pack()
		if err != nil {
			return err
		}
	}
	return nil
}

func (r release) programArchive(p platform) ([]byte, error) {
	files, err := r.binaries(p, "")
	if err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	return archive.Tarball(append(files, archive.File{Name: "LICENSE", Mode: 0o644, Data: license}))
}

// replaceDist empties the folder first, so that the checksums cover all that it holds.
func (r release) replaceDist(files map[string][]byte) error {
	if err := os.RemoveAll(filepath.Join(r.root, "dist")); err != nil {
		return err
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(files[name]), name)
		if err := r.write(filepath.Join("dist", name), files[name]); err != nil {
			return err
		}
	}
	return r.write(filepath.Join("dist", "checksums.txt"), sums)
}
