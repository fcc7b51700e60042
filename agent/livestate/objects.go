package livestate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// concurrentLiveLists and concurrentLiveWatches bound what callers add to one API server's load.
	concurrentLiveLists   = 8
	concurrentLiveWatches = 128
	// liveListTimeout is how long a list waits for a free slot.
	liveListTimeout = 5 * time.Second
	livePageSize    = 500
	liveBatchBytes  = 256 << 10
)

// liveRead is one call of ReadObjects.
type liveRead struct {
	*view
	syncer *syncer
	// sieve is nil for a caller who may see the whole cluster.
	sieve   *sieve
	relay   *mirror.Relay
	request *protocol.ReadObjectsRequest
	// namespaces has one entry for each source; "" is the whole cluster.
	namespaces []string

	sending sync.Mutex
	deliver func(*protocol.ObjectBatch) error
}

// ReadObjects lists or watches full objects at the API server, within what the
// cache itself watches. Secret values are masked. A watch returns nil when it
// should be resumed from the versions that it has delivered.
//
// The API server's refusals, and the limits on concurrent reads, are errors
// that k8s.io/apimachinery/pkg/api/errors can classify.
func (c *Cache) ReadObjects(ctx context.Context, request *protocol.ReadObjectsRequest, deliver func(*protocol.ObjectBatch) error) error {
	v, err := c.view()
	if err != nil {
		return err
	}
	kind, namespaces, err := v.liveSources(request)
	if err != nil {
		return err
	} else if err := checkFieldSelector(kind, request.FieldSelector); err != nil {
		return err
	}
	r := &liveRead{view: v, syncer: c.syncer, request: request, namespaces: namespaces, deliver: deliver}
	r.relay = v.g.Relay(kind, request.LabelSelector, request.FieldSelector)
	defer r.relay.Close()
	if v.tenant != nil {
		r.sieve = &sieve{read: r, cache: c, kind: kind, current: v}
	}
	if len(request.WatchFrom) > 0 {
		err = r.watch(ctx)
	} else {
		err = r.list(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s live from cluster %s: %w", kind.Resource, v.id, err)
	}
	return nil
}

// liveSources takes the scope from the cache's own feeds, which obey the namespaces and the exclusions.
func (c *view) liveSources(request *protocol.ReadObjectsRequest) (*store.Type, []string, error) {
	isLabel := func(text string) bool { return len(content.IsDNS1123Label(text)) == 0 }
	if !isLabel(request.Version) || (request.Namespace != "" && !isLabel(request.Namespace)) {
		return nil, nil, invalid("version %.80q or namespace %.80q is not valid; use lower-case letters, digits and dashes",
			request.Version, request.Namespace)
	}
	i := slices.IndexFunc(c.status.Catalog.APIs, func(api *mirror.API) bool {
		return api.Group == request.Group && api.Resource == request.Resource
	})
	if i < 0 && c.status.Catalog.Failed[request.Group] != "" {
		return nil, nil, c.cannotTell(fmt.Sprintf("resource %.80q", request.Resource))
	} else if i < 0 {
		return nil, nil, notFound("cluster %s serves no resource %.80q in group %.80q", c.id, request.Resource, request.Group)
	}
	kind := c.status.Catalog.APIs[i].Type
	kind.Version = request.Version
	var namespaces []string
	if kind.GroupKind == eventsKind {
		namespaces = c.eventSources(request.Namespace)
	}
	for _, f := range c.status.Feeds {
		covers := request.Namespace == "" || f.Namespace == request.Namespace || (f.Namespace == "" && kind.Namespaced)
		if f.GroupKind == kind.GroupKind && !f.Hidden && covers {
			namespaces = append(namespaces, cmp.Or(request.Namespace, f.Namespace))
		}
	}
	if len(namespaces) == 0 {
		return nil, nil, notFound("these %s are outside what is watched in cluster %s; see its namespaces and the resource exclusions",
			kind.Resource, c.id)
	}
	return &kind, namespaces, nil
}

var eventsKind = store.GroupKind{Kind: "Event"}

// eventSources keeps to the cluster's namespaces, since Events have no feed to take a scope from.
func (c *view) eventSources(namespace string) []string {
	limits := c.g.cluster.Namespaces
	switch {
	case len(limits) == 0, slices.Contains(limits, namespace):
		return []string{namespace}
	case namespace == "":
		return c.namespaces()
	}
	return nil
}

// checkFieldSelector does not rely on the server to refuse a test of a Secret's value.
func checkFieldSelector(kind *store.Type, text string) error {
	selector, err := fields.ParseSelector(text)
	if err != nil {
		return invalid("fieldSelector is not valid; write it like metadata.name=web")
	}
	for _, term := range selector.Requirements() {
		if kind.GroupKind == store.Secrets && !slices.Contains([]string{"metadata.name", "metadata.namespace", "type"}, term.Field) {
			return invalid("Secrets cannot be selected by %.80q; use metadata.name, metadata.namespace or type", term.Field)
		}
	}
	return nil
}

func (r *liveRead) source(namespace string) string { return r.id + "/" + namespace }

func (r *liveRead) send(batch *protocol.ObjectBatch) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	batch.Cluster = r.id
	return r.deliver(batch)
}

func (r *liveRead) list(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, liveListTimeout)
	defer cancel()
	if r.liveLists.Acquire(waiting, 1) != nil {
		return apierrors.NewTooManyRequests(fmt.Sprintf("it is at its limit of %d live lists; try again shortly", concurrentLiveLists), 1)
	}
	defer r.liveLists.Release(1)
	if !r.pages() && r.request.PageToken != "" {
		return apierrors.NewResourceExpired("its namespaces have changed since the first page; list again")
	}
	for _, namespace := range r.namespaces {
		if err := r.listNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	return r.send(&protocol.ObjectBatch{Type: protocol.EventSynced})
}

// pages is false for a tenant, since the API server's token names the next object, whoever's that is.
func (r *liveRead) pages() bool { return len(r.namespaces) == 1 && r.sieve == nil }

func (r *liveRead) listNamespace(ctx context.Context, namespace string) (err error) {
	var objects [][]byte
	size := 0
	flush := func() error {
		batch := &protocol.ObjectBatch{Type: protocol.EventAdded, Objects: objects}
		objects, size = nil, 0
		return r.send(batch)
	}
	limit, onePage := livePageSize, r.request.PageSize > 0 && r.pages()
	if onePage {
		limit = int(r.request.PageSize)
	}
	page := mirror.Page{Continue: r.request.PageToken}
	add := func(object []byte) error {
		if shown, err := r.sieve.shows(ctx, object); !shown {
			return err
		}
		objects, size = append(objects, object), size+len(object)
		if size < liveBatchBytes {
			return nil
		}
		return flush()
	}
	for more := true; more; more = page.Continue != "" && !onePage {
		page, err = r.relay.List(ctx, namespace, limit, page.Continue, add)
		if err != nil {
			return err
		}
	}
	if err := flush(); err != nil {
		return err
	}
	return r.send(&protocol.ObjectBatch{
		Type: protocol.EventBookmark, Source: r.source(namespace), ResourceVersion: page.Version, NextPageToken: page.Continue,
	})
}

// errWatchAgain ends all of a read's watches when one of them ends in order.
var errWatchAgain = errors.New("watch again")

func (r *liveRead) watch(ctx context.Context) error {
	versions, err := r.startingVersions()
	if err != nil {
		return err
	}
	if !r.liveWatches.TryAcquire(int64(len(versions))) {
		return apierrors.NewTooManyRequests(fmt.Sprintf(
			"it is at its limit of %d live watches; close one, name a namespace, or watch a table", concurrentLiveWatches), 1)
	}
	defer r.liveWatches.Release(int64(len(versions)))
	r.sieve.start(versions)
	group, ctx := errgroup.WithContext(ctx)
	opened := make(chan struct{}, len(versions))
	for i, namespace := range r.namespaces {
		group.Go(func() error {
			event := func(eventType, version string, object []byte) error {
				if r.sieve != nil {
					return r.sieve.pass(ctx, namespace, eventType, version, object)
				}
				return r.sendEvent(namespace, eventType, version, object)
			}
			return cmp.Or(r.relay.Watch(ctx, namespace, versions[i], func() error {
				defer func() { opened <- struct{}{} }()
				return event(protocol.EventBookmark, versions[i], nil)
			}, event), errWatchAgain)
		})
	}
	group.Go(func() error { return r.supervise(ctx, opened) })
	if err := group.Wait(); !errors.Is(err, errWatchAgain) {
		return err
	}
	return nil
}

func (r *liveRead) sendEvent(namespace, eventType, version string, object []byte) error {
	batch := &protocol.ObjectBatch{Type: eventType, Source: r.source(namespace), ResourceVersion: version}
	if object != nil {
		batch.Objects = [][]byte{object}
	}
	return r.send(batch)
}

func (r *liveRead) startingVersions() ([]string, error) {
	from := r.request.WatchFrom
	if only := from[""]; only != "" && len(r.namespaces) == 1 {
		return []string{only}, nil
	}
	versions := make([]string, len(r.namespaces))
	for i, namespace := range r.namespaces {
		versions[i] = from[r.source(namespace)]
	}
	// One object's version says nothing of how far the other namespaces had been read.
	if len(from) != len(versions) || slices.Contains(versions, "") {
		return nil, apierrors.NewResourceExpired("the resourceVersion is not that of a list of these namespaces; list again")
	}
	return versions, nil
}

// supervise says when all watches are open, and ends them once the scope or the settings may have changed.
func (r *liveRead) supervise(ctx context.Context, opened <-chan struct{}) error {
	ticks := time.Tick(time.Second)
	for waiting := len(r.namespaces); r.syncer.current.Load().Mirror == r.g.Mirror; {
		select {
		case <-opened:
			waiting--
			if waiting == 0 {
				if err := r.send(&protocol.ObjectBatch{Type: protocol.EventSynced}); err != nil {
					return err
				}
			}
		case <-ticks:
			if err := r.sieve.reconcile(ctx); err != nil {
				return err
			}
		case <-r.syncer.ctx.Done():
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errWatchAgain
}
