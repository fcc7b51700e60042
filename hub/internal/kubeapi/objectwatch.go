package kubeapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/shoal-fleet/shoal/internal/peer"
	"github.com/shoal-fleet/shoal/protocol"
)

const compositePrefix = "sources-"

// positions has a resource version for each source: a cluster, or one of the namespaces that it is limited to.
type positions map[string]string

// encode gives a cluster with one source its API server's own version, so that
// a client can resume from any object's.
func (p positions) encode(fleetWide bool) string {
	if len(p) == 1 && !fleetWide {
		for _, version := range p {
			return version
		}
	}
	encoded, _ := json.Marshal(p) // strings
	return compositePrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func (p positions) clusters() map[string]bool {
	clusters := map[string]bool{}
	for source := range p {
		clusters[peer.ClusterOfSource(source)] = true
	}
	return clusters
}

func decodePositions(version string) (p positions, err error) {
	text, composite := strings.CutPrefix(version, compositePrefix)
	if !composite && !strings.HasPrefix(version, tableVersionPrefix) {
		return positions{"": version}, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &p) != nil {
		return nil, refuse(http.StatusGone, "the resourceVersion is not that of a list of full objects; list again")
	}
	return p, nil
}

func (r *read) watchObjects(ctx context.Context) (err error) {
	version := r.options.ResourceVersion
	if r.fromStart() {
		version, err = r.sendCurrentObjects(ctx)
	}
	if err != nil {
		return err
	}
	if strings.HasPrefix(version, listVersionPrefix) {
		return r.watchCachedObjects(ctx, version)
	}
	at, err := decodePositions(version)
	if err != nil {
		return err
	} else if len(at) == 0 {
		return refuse(http.StatusServiceUnavailable, "none of the clusters that can answer watches these %s; see `shoal clusters`",
			r.kind.Resource)
	}
	request := r.liveRequest(r.served.Cluster)
	request.WatchFrom = maps.Clone(at)
	stream, err := r.client.ReadObjects(ctx, request)
	if err != nil {
		return err
	}
	// No object's version is enough to resume several sources, so the last word is a bookmark.
	if err = r.relay(stream, at); r.streaming && r.options.AllowWatchBookmarks && !r.asTable {
		_ = r.writeBookmark(at.encode(r.fleetWide()), nil) // the client may be gone
	}
	return err
}

// sendCurrentObjects is a list as events. For a streaming list, a bookmark marks its end.
func (r *read) sendCurrentObjects(ctx context.Context) (version string, err error) {
	initial := r.options.SendInitialEvents
	for token, more := "", true; more; more = token != "" {
		list, err := r.readPage(ctx, objectPageSize, token)
		if err != nil {
			return "", err
		}
		err = r.beginWatch()
		for _, cluster := range list.clusters() {
			if err == nil && ptr.Deref(initial, true) {
				err = r.writeObjects(protocol.EventAdded, cluster, list.byCluster[cluster])
			}
		}
		list.release()
		if err != nil {
			return "", err
		}
		version, token = list.version, list.next
	}
	if ptr.Deref(initial, false) {
		err = r.writeBookmark(version, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	return version, err
}

// watchCachedObjects goes on from a list that no live watch can follow.
func (r *read) watchCachedObjects(ctx context.Context, version string) error {
	request, err := r.search()
	if err != nil {
		return err
	}
	request.Manifests = true
	shown := r.lists.shown(version, r.owner(request))
	if shown == nil {
		return refuse(http.StatusGone, "this hub does not know the list that the watch follows; list again")
	}
	return r.watchCache(ctx, request, shown)
}

// writeCachedObject sends a change that came from the cache.
func (r *read) writeCachedObject(eventType string, row *protocol.Resource) error {
	if r.hasManifest(row) {
		return r.writeObjects(eventType, row.Cluster, [][]byte{r.marked([]byte(row.ManifestJson), row.Cluster)})
	}
	if eventType != protocol.EventDeleted {
		return refuse(http.StatusGone, "the cache of cluster %s lacks some of these objects in full; list again", row.Cluster)
	}
	last := r.metadataOf(row)
	last.TypeMeta = metav1.TypeMeta{APIVersion: r.apiVersion(), Kind: r.kind.Kind}
	// A client that resumed from no version would start afresh, and never hear of what was deleted meanwhile.
	last.ResourceVersion = cmp.Or(last.ResourceVersion, "1")
	return r.writeEvent(eventType, last)
}

// relay keeps at up to date with what the client has been sent.
func (r *read) relay(stream grpc.ServerStreamingClient[protocol.ObjectBatch], at positions) error {
	for {
		batch, err := stream.Recv()
		if err != nil {
			return err
		}
		for i, object := range batch.Objects {
			batch.Objects[i] = r.marked(object, batch.Cluster)
		}
		if err := r.beginWatch(); err != nil {
			return err
		} else if err := r.writeObjects(batch.Type, batch.Cluster, batch.Objects); err != nil {
			return err
		}
		if batch.Source != "" {
			delete(at, "")
			at[batch.Source] = batch.ResourceVersion
		}
	}
}

func (r *read) writeObjects(eventType, cluster string, objects [][]byte) error {
	for _, object := range objects {
		if r.asTable {
			row := r.eventRow(cluster, object)
			object, _ = json.Marshal(r.table(metav1.ListMeta{ResourceVersion: row.ResourceVersion}, row)) // its parts are valid JSON
		}
		if err := r.write([]byte(`{"type":"`+eventType+`","object":`), object, []byte("}\n")); err != nil {
			return err
		}
	}
	return r.flush()
}

func (r *read) writeBookmark(version string, annotations map[string]string) error {
	return r.writeEvent(protocol.EventBookmark, metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: r.apiVersion(), Kind: r.kind.Kind},
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Annotations: annotations},
	})
}
