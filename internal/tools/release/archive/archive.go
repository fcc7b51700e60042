// Package archive writes tar files and container images whose bytes depend only
// on their content: no clock, owner or umask of the builder gets in.
package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// File is an entry of an archive. A name that ends in a slash is a folder.
type File struct {
	Name string
	Mode int64
	Data []byte
}

// Tarball returns the files as a .tar.gz.
func Tarball(files []File) ([]byte, error) { return compressed(files, io.Discard) }

func compressed(files []File, plain io.Writer) ([]byte, error) {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	err := errors.Join(writeTar(io.MultiWriter(zipper, plain), files), zipper.Close())
	return out.Bytes(), err
}

func writeTar(out io.Writer, files []File) error {
	w := tar.NewWriter(out)
	for _, f := range files {
		// Some tar programs warn about the time zero.
		header := &tar.Header{Name: f.Name, Mode: f.Mode, Size: int64(len(f.Data)), ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		if strings.HasSuffix(f.Name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(f.Data); err != nil {
			return err
		}
	}
	return w.Close()
}

// Image is a Linux image of one layer, which runs as a user other than root.
type Image struct {
	// Name includes the tag.
	Name, Architecture string
	Command            []string
	Labels             map[string]string
	Files              []File
}

// Archive returns the image in the format of `docker save`.
func (i Image) Archive() ([]byte, error) {
	digest := sha256.New()
	layer, err := compressed(i.Files, digest)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(map[string]any{
		"os": "linux", "architecture": i.Architecture,
		// The user is a number, because runAsNonRoot cannot check a name.
		"config": map[string]any{"User": "65532:65532", "Cmd": i.Command, "Env": []string{"PATH=/usr/local/bin"}, "Labels": i.Labels},
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{fmt.Sprintf("sha256:%x", digest.Sum(nil))}},
	})
	if err != nil {
		return nil, err
	}
	configName, layerName := fmt.Sprintf("%x.json", sha256.Sum256(config)), fmt.Sprintf("%x.tar.gz", sha256.Sum256(layer))
	manifest, err := json.Marshal([]any{map[string]any{"Config": configName, "RepoTags": []string{i.Name}, "Layers": []string{layerName}}})
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = writeTar(&out, []File{{configName, 0o644, config}, {layerName, 0o644, layer}, {"manifest.json", 0o644, manifest}})
	return out.Bytes(), err
}
