package livestate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shoal-fleet/shoal/agent/internal/mirror"
	"github.com/shoal-fleet/shoal/agent/internal/store"
	"github.com/shoal-fleet/shoal/protocol"
)

// lagTimeout is how long a live read waits for the cache to have an object, to learn its app.
const lagTimeout = 5 * time.Second

// sieve passes a tenant their own objects of a live list or watch. A nil sieve passes all.
type sieve struct {
	read  *liveRead
	cache *Cache
	kind  *store.Type

	mu      sync.Mutex
	current *view
	// known has the objects that the client may have because of their apps, and versions how far each source has come.
	known    map[store.Key]bool
	versions map[string]string
}

// showsLive reports whether an object from the API server is in a tenant's apps. The cache
// decides once it has that version, so that an object which has just left is not shown.
func (c *view) showsLive(ctx context.Context, key store.Key, object []byte) (bool, error) {
	feed := c.status.Feed(key.GroupKind, key.Namespace)
	if feed == nil || !c.tenant.byApp || !c.tenant.mayHaveKey(key) {
		return false, nil
	}
	version := versionNumber(gjson.GetBytes(object, "metadata.resourceVersion").Str)
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, lagTimeout, true, func(context.Context) (bool, error) {
		at, followed := store.FindPosition(c.g.Store().Positions(), feed.Hash())
		return !followed || at.Reached >= version, nil
	})
	if err != nil {
		return false,
			errors.Join(ctx.Err(), fmt.Errorf("the cache of cluster %s is not current, so it cannot tell which objects are yours", c.id))
	}
	return c.g.Store().Get(key) != nil, nil
}

// versionNumber is 0 for a version that cannot be compared.
func versionNumber(version string) uint64 {
	number, _ := strconv.ParseUint(version, 10, 64)
	return number
}

func (s *sieve) keyOf(object []byte) store.Key {
	metadata := gjson.GetBytes(object, "metadata")
	return store.Key{GroupKind: s.kind.GroupKind, Namespace: metadata.Get("namespace").Str, Name: metadata.Get("name").Str}
}

func (s *sieve) shows(ctx context.Context, object []byte) (bool, error) {
	if s == nil {
		return true, nil
	}
	key := s.keyOf(object)
	switch {
	case s.kind.GroupKind == eventsKind:
		return s.current.showsEvent(key.Namespace, gjson.GetBytes(object, "involvedObject")), nil
	case s.current.tenant.hasKey(key):
		return true, nil
	}
	return s.current.showsLive(ctx, key, object)
}

// showsEvent goes by the Event's object, since those of Nodes are kept in the namespace default.
func (c *view) showsEvent(namespace string, about gjson.Result) bool {
	key := referent(about, about.Get("namespace").Str)
	if key.Namespace != "" && key.Namespace != namespace {
		return false
	}
	if c.tenant.hasKey(key) {
		return true
	}
	// An earlier object of the name may have been another app's.
	r, uid := c.g.Store().Get(key), about.Get("uid").Str
	return r != nil && (uid == "" || uid == r.UID())
}

// start takes the client to have what the cache shows now.
func (s *sieve) start(versions []string) {
	if s == nil {
		return
	}
	s.known, s.versions = map[store.Key]bool{}, map[string]string{}
	for i, namespace := range s.read.namespaces {
		s.versions[namespace] = versions[i]
	}
	for _, r := range s.inApps() {
		s.known[r.Key()] = true
	}
}

// inApps returns the objects of the watch's sources that are shown because of their apps.
func (s *sieve) inApps() (records []*store.Record) {
	if !s.current.tenant.byApp {
		return nil
	}
	for r := range s.current.g.Store().Scan(store.Selection{
		Kind:      func(kind store.GroupKind) bool { return kind == s.kind.GroupKind },
		Namespace: func(namespace string) bool { return s.versions[""] != "" || s.versions[namespace] != "" },
	}) {
		if !s.current.tenant.hasKey(r.Key()) {
			records = append(records, r)
		}
	}
	return records
}

// pass sends an event as the tenant sees it: an object that enters their apps is ADDED, and one that leaves is DELETED.
func (s *sieve) pass(ctx context.Context, source, eventType, version string, object []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.versions[source] = version
	if object == nil {
		return s.read.sendEvent(source, eventType, version, nil)
	}
	key := s.keyOf(object)
	known := s.known[key]
	if known && eventType == protocol.EventDeleted {
		delete(s.known, key)
		return s.read.sendEvent(source, eventType, version, object)
	}
	shown, err := s.shows(ctx, object)
	switch {
	case err != nil:
		return err
	case !shown && known && s.current.g.Store().Whole().Get(key) != nil:
		return s.withdraw(key)
	case !shown:
		return nil
	case s.kind.GroupKind == eventsKind || s.current.tenant.hasKey(key):
	case eventType == protocol.EventDeleted:
		return nil
	case !known:
		s.known[key], eventType = true, protocol.EventAdded
	}
	return s.read.sendEvent(source, eventType, version, object)
}

func (s *sieve) sourceOf(key store.Key) string {
	if s.versions[""] != "" {
		return ""
	}
	return key.Namespace
}

// withdraw gives only the name, since the object is now another's.
func (s *sieve) withdraw(key store.Key) error {
	delete(s.known, key)
	source := s.sourceOf(key)
	object, err := json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: s.kind.APIVersion(), Kind: s.kind.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, ResourceVersion: s.versions[source]},
	})
	if err != nil {
		return err
	}
	return s.read.sendEvent(source, protocol.EventDeleted, s.versions[source], object)
}

// reconcile follows the objects that enter or leave with an owner or an Application, and so have no event of their own.
func (s *sieve) reconcile(ctx context.Context) (err error) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current, err := s.cache.view()
	if err != nil {
		return err
	}
	s.current = current
	for key := range s.known {
		if shown := current.g.Store(); shown.Get(key) == nil && shown.Whole().Get(key) != nil {
			err = errors.Join(err, s.withdraw(key))
		}
	}
	entered, namespaces := map[store.Key]bool{}, map[string]bool{}
	for _, r := range s.inApps() {
		// A later version is still to come as an event.
		if key := r.Key(); !s.known[key] && versionNumber(r.ResourceVersion()) <= versionNumber(s.versions[s.sourceOf(key)]) {
			entered[key], s.known[key] = true, true
			namespaces[key.Namespace] = true
		}
	}
	for namespace := range namespaces {
		err = errors.Join(err, s.introduce(ctx, namespace, entered))
	}
	return err
}

// introduce lists the objects, since only the API server can apply the watch's selectors.
func (s *sieve) introduce(ctx context.Context, namespace string, keys map[store.Key]bool) (err error) {
	add := func(object []byte) error {
		key := s.keyOf(object)
		if !keys[key] {
			return nil
		}
		if shown, err := s.shows(ctx, object); !shown {
			return err
		}
		return s.read.sendEvent(s.sourceOf(key), protocol.EventAdded, s.versions[s.sourceOf(key)], object)
	}
	for page, more := (mirror.Page{}), true; more && err == nil; more = page.Continue != "" {
		page, err = s.read.relay.List(ctx, namespace, livePageSize, page.Continue, add)
	}
	return err
}
