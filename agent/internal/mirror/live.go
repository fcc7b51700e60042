package mirror

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/shoal-fleet/shoal/agent/internal/digest"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// Get reads one object from the API server. It returns nil if there is none.
func (m *Mirror) Get(ctx context.Context, t *store.Type, namespace, name string) (*digest.Manifest, error) {
	// Callers pass on what users wrote, which must not lead to another URL.
	for _, segment := range [...]string{t.Version, namespace, name} {
		if len(content.IsPathSegmentName(segment)) > 0 || name == "" {
			return nil, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, m.cfg.patience())
	defer cancel()
	raw, _, err := m.client.Load().lane(0).fetch(ctx, request{path: collectionPath(t, namespace) + "/" + name, accept: jsonType, gzip: true})
	if statusCode(err) == http.StatusNotFound {
		return nil, nil
	}
	var manifest digest.Manifest
	if err == nil {
		manifest, err = m.cfg.Digester.For(t, 0).Redact(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s from the API server: %w", store.Key{GroupKind: t.GroupKind, Namespace: namespace, Name: name}, err)
	}
	return &manifest, nil
}
