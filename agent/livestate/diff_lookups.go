package livestate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shoal-fleet/shoal/agent/internal/drift"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// lookupTimeout bounds one read. A diff makes no more after one runs over it, so that it still answers from the cache.
const lookupTimeout = 10 * time.Second

var errLookupTimeout = fmt.Errorf("the API server did not answer in %s", lookupTimeout)

// lookups gets what one diff needs from the cache or the API server, and each schema
// and each namespace's autoscalers only once. It is safe for concurrent use.
type lookups struct {
	view *view
	ctx  context.Context
	stop context.CancelCauseFunc

	schemas, autoscaled sync.Map // of the results of sync.OnceValue
}

func newLookups(ctx context.Context, v *view) *lookups {
	l := &lookups{view: v}
	l.ctx, l.stop = context.WithCancelCause(ctx)
	if v.status.Err != nil {
		l.stop(v.status.Err)
	}
	return l
}

func (l *lookups) bounded(read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(l.ctx, lookupTimeout)
	defer cancel()
	err := read(ctx)
	if err == nil || ctx.Err() == nil {
		return err
	}
	l.stop(errLookupTimeout)
	return context.Cause(l.ctx)
}

func (l *lookups) fetch(p *pairing) error {
	return l.bounded(func(ctx context.Context) error { return l.view.fetch(ctx, p) })
}

// addManagers replaces a manifest from the cache, which has no managedFields, with
// the API server's. It reports whether that is another version of the object.
func (l *lookups) addManagers(p *pairing) (newer bool, err error) {
	if p.live.FromServer {
		return false, nil
	}
	err = l.bounded(func(ctx context.Context) error {
		live, err := l.view.readLive(ctx, *p.record.Type, p)
		if err != nil {
			return err
		}
		if live == nil {
			return errors.New("it has just been deleted")
		}
		p.live, newer = live, gjson.GetBytes(live.JSON, "metadata.resourceVersion").Str != p.record.ResourceVersion()
		return nil
	})
	return newer, err
}

// schema returns that of a custom resource, and nil for a built-in kind.
func (l *lookups) schema(p *pairing) (*drift.Schema, error) {
	gvk := p.gvk()
	api := l.view.status.Catalog.Find(p.key.GroupKind)
	if api == nil || drift.IsBuiltIn(gvk) {
		return nil, nil
	}
	once, _ := l.schemas.LoadOrStore(gvk, sync.OnceValues(func() (*drift.Schema, error) { return l.readSchema(gvk, &api.Type) }))
	return once.(func() (*drift.Schema, error))()
}

func (l *lookups) readSchema(gvk schema.GroupVersionKind, served *store.Type) (*drift.Schema, error) {
	record := l.view.definitionOf(served)
	if record != nil && !record.Manifest.IsZero() {
		crd, err := l.view.g.Digester().Kept(record)
		if err != nil {
			return nil, err
		}
		return drift.SchemaInCRD(crd.JSON, gvk.Version)
	}
	var document []byte
	err := l.bounded(func(ctx context.Context) (err error) {
		document, err = l.view.g.OpenAPI(ctx, "apis/"+gvk.GroupVersion().String())
		return err
	})
	if err != nil {
		return nil, err
	}
	return drift.SchemaInOpenAPI(document, gvk)
}

// isAutoscaled reports whether a HorizontalPodAutoscaler is known to have the object as its target.
func (l *lookups) isAutoscaled(key store.Key) bool {
	once, _ := l.autoscaled.LoadOrStore(key.Namespace, sync.OnceValue(func() map[store.Key]bool {
		targets, _ := l.view.scaleTargets(map[string]bool{key.Namespace: true}, func(p *pairing) error {
			_ = l.fetch(p) // an autoscaler that cannot be read is passed over
			return nil
		})
		return targets
	}))
	return once.(func() map[store.Key]bool)()[key]
}
