package settings

import (
	"cmp"
	"strings"
)

const instanceLabel = "app.kubernetes.io/instance"

type trackingMethod uint8

const (
	byAnnotation trackingMethod = iota
	byLabel
	byAnyTool
)

// tracking holds only what its method reads, so that the rest cannot change the hash.
type tracking struct {
	Method         trackingMethod
	Label          string
	InstallationID string
}

func (p *parser) tracking() tracking {
	if p.word("application.resourceTrackingMethod") == "label" {
		return tracking{Method: byLabel, Label: cmp.Or(p.line("application.instanceLabelKey"), instanceLabel)}
	}
	return tracking{Method: byAnnotation, InstallationID: p.line("installationID")}
}

// Metadata gives an object's labels and annotations, with "" for an absent one.
type Metadata interface {
	Label(key string) string
	Annotation(key string) string
}

// App returns the app that an object's metadata names, or "". The result is part
// of one of m's strings. Whether the object has owners is the caller's concern.
func (s *Settings) App(m Metadata) string {
	switch t := &s.tracking; {
	case t.Method == byLabel:
		return m.Label(t.Label)
	case t.Method == byAnyTool:
		return appFromAnyTool(m)
	case t.InstallationID != "" && m.Annotation("argocd.argoproj.io/installation-id") != t.InstallationID:
		return ""
	}
	return trackedApp(m)
}

// trackedApp reads app:group/kind:namespace/name.
func trackedApp(m Metadata) string {
	app, rest, _ := strings.Cut(m.Annotation("argocd.argoproj.io/tracking-id"), ":")
	kind, name, _ := strings.Cut(rest, ":")
	if strings.Count(kind, "/") != 1 || strings.Count(name, "/") != 1 {
		return ""
	}
	return app
}

// appFromAnyTool prefers what a deploying tool wrote to the instance label,
// which charts set for their own purposes.
func appFromAnyTool(m Metadata) string {
	if app := trackedApp(m); app != "" {
		return app
	}
	if release := m.Annotation("meta.helm.sh/release-name"); release != "" {
		return release
	}
	for _, key := range [...]string{"helm.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/name", instanceLabel} {
		if app := m.Label(key); app != "" {
			return app
		}
	}
	return ""
}
