package livestate

import (
	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/internal/manifest"
	"github.com/shoal-fleet/shoal/internal/settings"
)

// markStrength orders the ways in which an object can name its app.
type markStrength int

const (
	// A bare label comes from the manifests, and the others from the tool that deploys them.
	bareLabel markStrength = iota
	helmOrFluxMark
	argoCDMark
)

func (d *differ) strength(r *store.Record) markStrength {
	switch source := r.Source(); {
	case r.Tracked(), r.Flags&store.ByLabel != 0 && (d.application != nil || d.source == settings.SourceArgoCD):
		return argoCDMark
	case source == settings.SourceHelm || source == settings.SourceFlux:
		return helmOrFluxMark
	}
	return bareLabel
}

// lostMark says what has become of a live target's mark, or returns "" if nothing has.
func (d *differ) lostMark(p *pairing) string {
	if p.record == nil {
		return ""
	}
	other, strength := p.record.App.String(), d.strength(p.record)
	// An object with an owner may have the app's mark and be no root. Its record may even leave the mark out, as for Endpoints.
	owned := !p.record.Owners.IsZero()
	if owned && other == "" {
		other, strength = d.writtenIn(p), d.strongest
	}
	ours := p.root || owned && other == d.name
	switch {
	case ours && strength >= d.strongest:
		return ""
	case strength == bareLabel && d.source == settings.SourceLabel && len(d.roots) > 0:
		return "" // labels are compared like any other field
	case strength == bareLabel && p.key.GroupKind == store.CRDs:
		return "" // Argo CD and Helm install these without a mark
	case ours || other == "":
		return "it has no mark of app " + d.name
	case other == d.name:
		other = p.record.MarkNamespace() + "/" + other
	}
	return "it is marked as part of app " + other
}

// writtenIn returns the app that a live manifest's own mark names, or "".
func (d *differ) writtenIn(p *pairing) string {
	self := settings.Identity{Group: p.key.Group, Kind: p.key.Kind, Namespace: p.key.Namespace, Name: p.key.Name}
	mark := d.view.g.Digester().Settings.Mark(jsonMetadata(p.live.JSON), self, d.view.g.Digester().ArgoCDOnly)
	if mark.Copied {
		return ""
	}
	return mark.Name
}

// jsonMetadata is a settings.Metadata for a whole object.
type jsonMetadata []byte

func (object jsonMetadata) Label(key string) string {
	return gjson.GetBytes(object, "metadata.labels."+gjson.Escape(key)).Str
}

func (object jsonMetadata) Annotation(key string) string {
	value, _ := manifest.Annotation(object, key)
	return value
}
