// Package manifests reads Kubernetes objects from the files, folders and
// standard input that a command line names.
package manifests

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Object is one manifest.
type Object struct {
	File string
	GVK  schema.GroupVersionKind
	Name string
	JSON json.RawMessage
}

// Read returns the objects of a file, a folder or standard input, in order. It goes on past
// a file that it cannot read, and each of its errors names the file.
func Read(path string, stdin io.Reader) (objects []Object, errs []error) {
	files, err := filesAt(path)
	if err != nil {
		return nil, []error{err}
	}
	for _, file := range files {
		more, err := readFile(file, stdin)
		if failure, is := errors.AsType[*fs.PathError](err); is {
			err = fmt.Errorf("%w; check the path", failure.Err)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", Describe(file), err))
		}
		objects = append(objects, more...)
	}
	if errs == nil && objects == nil {
		return nil, []error{fmt.Errorf("%s has no objects; give YAML or JSON manifests", Describe(path))}
	}
	return objects, errs
}

// filesAt returns path itself or, for a folder, the YAML and JSON files below it, less hidden ones.
func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && err == nil && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && files == nil {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file; name a folder of manifests", path)
	}
	return files, err
}

// Describe names a path in a message.
func Describe(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

func readFile(file string, in io.Reader) ([]Object, error) {
	if file != Stdin {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		in = opened
	}
	raw, err := io.ReadAll(io.LimitReader(in, textfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	documents, err := textfile.Objects(raw)
	if err != nil {
		return nil, err
	}
	objects := make([]Object, len(documents))
	for i, document := range documents {
		fields := gjson.GetManyBytes(document, "apiVersion", "kind", "metadata.name")
		apiVersion, kind := strings.TrimSpace(fields[0].Str), strings.TrimSpace(fields[1].Str)
		version, err := schema.ParseGroupVersion(apiVersion)
		if err != nil || version.Version == "" || kind == "" {
			return nil, fmt.Errorf("object %d lacks a valid apiVersion or kind; "+
				"give Kubernetes manifests, and render charts and kustomizations first", i+1)
		}
		objects[i] = Object{File: file, GVK: builtInSpelling(version.WithKind(kind)), Name: fields[2].String(), JSON: document}
	}
	return objects, nil
}

// builtInSpelling keeps "kind: deployment" from passing for a kind that has no health.
func builtInSpelling(gvk schema.GroupVersionKind) schema.GroupVersionKind {
	if !scheme.Scheme.Recognizes(gvk) {
		for known := range scheme.Scheme.AllKnownTypes() {
			if strings.EqualFold(known.Kind, gvk.Kind) && strings.EqualFold(known.Group, gvk.Group) &&
				strings.EqualFold(known.Version, gvk.Version) {
				return known
			}
		}
	}
	return gvk
}
