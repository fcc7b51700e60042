package kubeapi

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/internal/display"
	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// clusterAnnotation says where an object of the fleet's endpoint lives.
	clusterAnnotation = "shoal-fleet.github.io/cluster"
	objectPageSize    = 500
)

// objectList is one page of full objects. It is held whole, since its warnings and errors must come before it, and must be released.
type objectList struct {
	byCluster map[string][][]byte
	// version is the list's resourceVersion, and next its continue.
	version, next string
	// doubt says why an object that the list lacks may exist all the same.
	doubt   string
	release func()
}

func (l *objectList) clusters() []string { return slices.Sorted(maps.Keys(l.byCluster)) }

func (l *objectList) objects() (all [][]byte) {
	for _, cluster := range l.clusters() {
		all = append(all, l.byCluster[cluster]...)
	}
	return all
}

func (r *read) liveRequest(cluster string) *protocol.ReadObjectsRequest {
	return &protocol.ReadObjectsRequest{
		Cluster: cluster, Group: r.kind.Group, Version: r.version, Resource: r.kind.Resource, Namespace: r.namespace,
		LabelSelector: r.options.LabelSelector, FieldSelector: r.fields.String(),
	}
}

// fetch reads a page live, and calls progress whenever some of it arrives.
func (r *read) fetch(ctx context.Context, cluster string, limit int64, token string, progress func()) (_ *objectList, err error) {
	ctx, release := budget.Part(ctx)
	list, at := &objectList{byCluster: map[string][][]byte{}, release: release}, positions{}
	defer func() {
		if err != nil {
			release()
		}
	}()
	request := r.liveRequest(cluster)
	request.PageSize, request.PageToken = uint32(min(limit, 1<<30)), token
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.client.ReadObjects(ctx, request)
	for err == nil {
		var batch *protocol.ObjectBatch
		switch batch, err = stream.Recv(); batch.GetType() {
		case protocol.EventSynced:
			r.warnOf(batch.Missing, r.absence())
			list.version = at.encode(r.fleetWide())
			_, _ = stream.Recv() // lets the call end in order
			return list, nil
		case protocol.EventReset:
			delete(list.byCluster, batch.Cluster)
			maps.DeleteFunc(at, func(source, _ string) bool { return peer.ClusterOfSource(source) == batch.Cluster })
		case protocol.EventBookmark:
			at[batch.Source], list.next = batch.ResourceVersion, batch.NextPageToken
		case protocol.EventAdded:
			progress()
		}
		for _, object := range batch.GetObjects() {
			if err := budget.Draw(ctx, int64(len(object))); err != nil {
				return nil, err
			}
			list.byCluster[batch.Cluster] = append(list.byCluster[batch.Cluster], r.marked(object, batch.Cluster))
		}
	}
	return nil, err
}

// absence says what it means to the client that a cluster's full objects cannot be had.
func (r *read) absence() string {
	if r.asTable && !isEvents(r.kind) {
		return "has rows with only metadata, which --sort-by may misplace"
	}
	return leftOut
}

// readPage reads full objects from wherever this endpoint should. A cluster's own gives the latest state if it can.
func (r *read) readPage(ctx context.Context, limit int64, token string) (*objectList, error) {
	if isEvents(r.kind) {
		list, err := r.fetch(ctx, r.served.Cluster, limit, token, func() {})
		if err != nil {
			// kubectl describe takes any error for "none", but it does print warnings.
			r.warn("the Events cannot be read: " + statusOf(err).Message)
		}
		return list, err
	}
	if strings.HasPrefix(token, cursorPrefix) {
		at, err := decodeCursor(token)
		if err != nil {
			return nil, err
		}
		return r.readCache(ctx, at, limit)
	}
	if !r.fleetWide() {
		return r.readLiveOrCache(ctx, limit, token)
	}
	if token != "" {
		return nil, errBadContinue()
	}
	return r.readFleet(ctx, limit)
}

// readFleet reads from the caches, or live if they lack some of the objects.
func (r *read) readFleet(ctx context.Context, limit int64) (*objectList, error) {
	sources, err := r.sources(ctx)
	if err != nil {
		return nil, err
	}
	if sources.needLive() {
		return r.fetch(ctx, r.only, 0, "", func() {})
	}
	return r.readCache(ctx, sources.start(true), limit)
}

// marked adds the cluster to an object of the fleet, and leaves all outside metadata byte for byte.
func (r *read) marked(object []byte, cluster string) []byte {
	if !r.fleetWide() {
		return object
	}
	found := gjson.GetBytes(object, "metadata")
	var metadata, annotations map[string]json.RawMessage
	if json.Unmarshal([]byte(found.Raw), &metadata) != nil || metadata == nil {
		return object
	}
	if json.Unmarshal(metadata["annotations"], &annotations) != nil || annotations == nil {
		annotations = map[string]json.RawMessage{}
	}
	// All of these were just decoded.
	annotations[clusterAnnotation], _ = json.Marshal(cluster)
	metadata["annotations"], _ = json.Marshal(annotations)
	encoded, _ := json.Marshal(metadata)
	return slices.Concat(object[:found.Index], encoded, object[found.Index+len(found.Raw):])
}

func (r *read) listObjects(ctx context.Context) error {
	list, err := r.readPage(ctx, r.options.Limit, r.options.Continue)
	if err != nil {
		return err
	}
	defer list.release()
	head, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta `json:"metadata"`
	}{
		metav1.TypeMeta{APIVersion: r.apiVersion(), Kind: r.kind.Kind + "List"},
		metav1.ListMeta{ResourceVersion: list.version, Continue: list.next},
	})
	if err != nil {
		return err
	}
	parts := [][]byte{head[:len(head)-1], []byte(`,"items":[`)}
	for i, object := range list.objects() {
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, object)
	}
	return r.write(append(parts, []byte("]}\n"))...)
}

func (r *read) getObject(ctx context.Context) error {
	list, err := r.readObject(ctx)
	if err != nil {
		return err
	}
	defer list.release()
	// An aggregated API may ignore the selector.
	for _, object := range list.objects() {
		if gjson.GetBytes(object, "metadata.name").Str == r.name {
			return r.write(object, []byte("\n"))
		}
	}
	if list.doubt != "" {
		return refuse(http.StatusServiceUnavailable, "%s %.300q is not in the cache, but it may exist: %s",
			r.kind.Resource, r.name, list.doubt)
	}
	return r.notFound(nil)
}

// readObject gives a list that has the named object, if there is one.
func (r *read) readObject(ctx context.Context) (*objectList, error) {
	if !r.fleetWide() || isEvents(r.kind) {
		return r.readPage(ctx, 0, "")
	}
	cluster, err := r.clusterOfObject(ctx)
	if err != nil {
		return nil, err
	}
	r.only = cluster
	return r.readFleet(ctx, 0)
}

// clusterOfObject looks in every cluster that the caller may see, since the name may be in several.
func (r *read) clusterOfObject(ctx context.Context) (string, error) {
	request, err := r.search()
	if err != nil {
		return "", err
	}
	found, err := r.searchPage(ctx, request)
	if err != nil {
		return "", err
	} else if len(found.Items) == 0 {
		return "", r.notFound(found.Missing)
	} else if len(found.Items) == 1 {
		return found.Items[0].Cluster, nil
	}
	var clusters []string
	for _, item := range found.Items {
		clusters = append(clusters, item.Cluster)
	}
	return "", refuse(http.StatusConflict,
		"%s %q is in %d clusters (%s); use one cluster's context, or list them all with --field-selector metadata.name=%s",
		r.kind.Kind, r.name, len(found.Items), display.List(clusters, maxWarnings), r.name)
}
