package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"
)

const homepage = "https://github.com/shoal-fleet/shoal"

const krewCaveats = `For completion, link the same program under a second name on your PATH:
  ln -s "$(command -v kubectl-shoal)" "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-shoal"
`

func (r release) archiveName(p platform) string {
	return fmt.Sprintf("shoal_%s_%s_%s.tar.gz", strings.TrimPrefix(r.version, "v"), p.os, p.arch)
}

// krewManifest lets krew install the command as `kubectl shoal`, from the archives among files.
func (r release) krewManifest(platforms []platform, files map[string][]byte) ([]byte, error) {
	type fields = map[string]any
	base := cmp.Or(strings.TrimSuffix(r.downloadURL, "/"), homepage+"/releases/download/"+r.version)
	var entries []fields
	for _, p := range platforms {
		name := r.archiveName(p)
		entries = append(entries, fields{
			"selector": fields{"matchLabels": fields{"os": p.os, "arch": p.arch}},
			"uri":      base + "/" + name, "sha256": fmt.Sprintf("%x", sha256.Sum256(files[name])),
			"files": []fields{{"from": "shoal", "to": "."}, {"from": "LICENSE", "to": "."}}, "bin": "shoal",
		})
	}
	// Krew takes only semantic versions.
	version := "v0.0.0"
	if parsed, err := semver.StrictNewVersion(strings.TrimPrefix(r.version, "v")); err == nil {
		version = "v" + parsed.String()
	}
	return yaml.Marshal(fields{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin", "metadata": fields{"name": "shoal"},
		"spec": fields{
			"version": version, "homepage": homepage, "platforms": entries, "caveats": krewCaveats,
			"shortDescription": "Ask a fleet of clusters what is running",
			"description":      "Searches many clusters at once, and says why an app is broken and what changed. It only reads.\n",
		},
	})
}
