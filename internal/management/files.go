package management

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/shoal-fleet/shoal/internal/registry"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// fileWatch notices changes by polling, which works through the symbolic links
// of mounted volumes and on every file system.
type fileWatch struct {
	seen    map[string]os.FileInfo
	pending bool
}

// watch sets the paths, and keeps what it knows of those that stay.
func (w *fileWatch) watch(paths ...string) {
	seen := make(map[string]os.FileInfo, len(paths))
	for _, path := range paths {
		info, known := w.seen[path]
		if !known {
			info, _ = os.Stat(path)
			w.pending = true // it may have changed since it was read
		}
		seen[path] = info
	}
	w.seen = seen
}

// settled reports a change once the files have stayed the same for one more
// call, so that a write in progress is not read.
func (w *fileWatch) settled() bool {
	moving := false
	for path, old := range w.seen {
		info, _ := os.Stat(path) // nil stands for a missing file
		moving = moving || !sameFile(old, info)
		w.seen[path] = info
	}
	due := w.pending && !moving
	w.pending = moving
	return due
}

func sameFile(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	// A pipe, as from a shell's <(...), can be read only once.
	return !b.Mode().IsRegular() || (os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()))
}

// watchFirst starts watching before the first read, so that nothing is missed.
func watchFirst(paths ...string) fileWatch {
	var w fileWatch
	w.watch(paths...)
	w.pending = false
	return w
}

type settingsFile struct {
	path  string
	files fileWatch
}

func openSettingsFile(path string, first *State) (*settingsFile, error) {
	f := &settingsFile{path: path, files: watchFirst(path)}
	parsed, err := settings.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--settings: %w", err)
	}
	first.Settings = parsed
	return f, nil
}

func (f *settingsFile) check(next *State) {
	if f.files.settled() {
		parsed, err := settings.ReadFile(f.path)
		next.setSettings(parsed, err)
	}
}

func (s *State) setSettings(parsed *settings.Settings, err error) {
	if err != nil {
		s.SettingsError = err.Error() + "; the last good settings stay until it is fixed"
		return
	}
	s.SettingsError = ""
	if old, data := s.Settings.Data(), parsed.Data(); (old == nil) != (data == nil) || !maps.Equal(old, data) {
		s.Settings = parsed
	}
}

// kubeconfigFiles is a kubeconfig with the files that it names.
type kubeconfigFiles struct {
	fileWatch
	explicitPath string
}

func newKubeconfigFiles(explicitPath string) *kubeconfigFiles {
	return &kubeconfigFiles{watchFirst(registry.KubeconfigPaths(explicitPath)...), explicitPath}
}

func (k *kubeconfigFiles) load() (*clientcmdapi.Config, error) {
	config, err := registry.LoadKubeconfig(k.explicitPath)
	if err == nil {
		k.watch(append(registry.KubeconfigPaths(k.explicitPath), registry.ReferencedFiles(config)...)...)
	}
	return config, err
}

// contexts is the source of clusters that a kubeconfig is.
type contexts struct {
	files   *kubeconfigFiles
	listing Listing
}

var errNoContexts = errors.New("the kubeconfig has no contexts; add one with `kubectl config set-context`")

func openContexts(explicitPath string) (*contexts, error) {
	c := &contexts{newKubeconfigFiles(explicitPath), Listing{Source: registry.SourceKubeconfig, Tried: true, ConfirmedAt: time.Now()}}
	return c, c.read()
}

func (c *contexts) check() {
	if c.files.settled() {
		c.listing.Stale, c.listing.Problem = false, ""
		if err := c.read(); err != nil {
			c.listing.Stale, c.listing.Problem = true, err.Error()
		}
	}
	if !c.listing.Stale {
		c.listing.ConfirmedAt = time.Now()
	}
}

// read takes a context that worked and is now broken as the sign of a file that
// was cut short. While there is one, no cluster is removed.
func (c *contexts) read() error {
	config, err := c.files.load()
	if err != nil {
		return err
	}
	if len(config.Contexts) == 0 {
		return errNoContexts
	}
	clusters, invalid := registry.FromKubeconfig(config)
	missing := map[string]*registry.Cluster{}
	for _, old := range c.listing.Clusters {
		missing[old.ID] = old
	}
	for _, cluster := range clusters {
		delete(missing, cluster.ID)
	}
	wasGood := func(i registry.Invalid) bool { return missing[i.ID] != nil }
	if i := slices.IndexFunc(invalid, wasGood); i >= 0 {
		_, cause := registry.ContextAccess(config, invalid[i].Name)
		err = fmt.Errorf("%w; its last good version stays until it is fixed or deleted",
			cmp.Or(cause, errors.New("the kubeconfig is changing")))
		invalid = slices.DeleteFunc(invalid, wasGood)
		clusters = slices.AppendSeq(clusters, maps.Values(missing))
		slices.SortFunc(clusters, func(a, b *registry.Cluster) int { return cmp.Compare(a.ID, b.ID) })
	}
	c.listing.Clusters, c.listing.Invalid = reuse(c.listing.Clusters, clusters), invalid
	return err
}
