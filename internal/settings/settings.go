// Package settings reads Argo CD's argocd-cm into an immutable value that answers
// the cache's questions: which kinds to watch, which app an object belongs to, and
// which updates are noise. Fetching and watching the ConfigMap is left to others.
package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shoal-fleet/shoal/internal/health"
	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Settings is one version of the settings. It must not be changed, and is safe for concurrent use.
type Settings struct {
	// CustomLabels are the label keys shown as info items.
	CustomLabels []string
	// NodeLabels are the Node label keys shown with hosts.
	NodeLabels []string
	// MaskedAnnotations are the annotation keys masked on Secrets.
	MaskedAnnotations []string
	// RespectRBAC is "", "normal" or "strict".
	RespectRBAC string
	// InClusterEnabled allows the cluster that Shoal runs in to be registered.
	InClusterEnabled bool
	// GlobalProjects lend their rules to other projects.
	GlobalProjects []GlobalProject
	// Scripts are the Lua health checks, sorted by key.
	Scripts []health.Script
	// Differences says what a diff leaves out. Records do not depend on it, so CacheHash leaves it out.
	Differences Differences

	data                   map[string]string
	tracking               tracking
	exclusions, inclusions []filter
	updates                updates
	hash                   string
}

// GlobalProject lends its rules to the projects that Selector matches.
type GlobalProject struct {
	Name     string
	Selector labels.Selector
}

// Default returns the settings for a fleet with no argocd-cm.
func Default() *Settings {
	s, err := Parse(stockData())
	if err != nil {
		panic(err) // the stock data is constant
	}
	s.data, s.tracking.Method = nil, byAnyTool
	s.hash = s.computeHash()
	return s
}

// ReadFile reads argocd-cm from a file of manifests. A file's only ConfigMap may have any name.
func ReadFile(path string) (*Settings, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	s, err := parseManifests(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parseManifests(text []byte) (*Settings, error) {
	objects, err := textfile.Objects(text)
	if err != nil {
		return nil, err
	}
	var all, named []gjson.Result
	for _, raw := range objects {
		if object := gjson.ParseBytes(raw); object.Get("kind").Str == "ConfigMap" {
			all = append(all, object)
			if object.Get("metadata.name").Str == "argocd-cm" {
				named = append(named, object)
			}
		}
	}
	if len(all) == 1 {
		named = all
	}
	if len(named) != 1 {
		return nil, fmt.Errorf("found %d ConfigMaps named argocd-cm; give a file with exactly one", len(named))
	}
	fields := named[0].Get("data")
	if fields.Type != gjson.Null && !fields.IsObject() {
		return nil, errors.New("argocd-cm's data is not a map; write it as `key: value` lines")
	}
	// An unquoted boolean or a nested block is taken as the text that was meant.
	data := map[string]string{}
	for key, value := range fields.Map() {
		data[key] = value.String()
	}
	return Parse(data)
}

// Data returns a copy of what was parsed. It is nil only for Default.
func (s *Settings) Data() map[string]string { return maps.Clone(s.data) }

// CacheHash is equal, in any process, for settings that give the same records and watched kinds.
func (s *Settings) CacheHash() string { return s.hash }

func (s *Settings) computeHash() string {
	encoded, _ := json.Marshal([]any{ // plain data, which always encodes
		s.tracking, s.exclusions, s.inclusions, s.updates,
		s.CustomLabels, s.NodeLabels, s.MaskedAnnotations, s.RespectRBAC, s.Scripts,
	})
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}
