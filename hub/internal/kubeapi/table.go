package kubeapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidwall/gjson"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	searchPageSize = 5000
	// maxTableRows bounds a table that is asked for in one piece.
	maxTableRows = 50_000
	// rowBytes is what a row that is held takes.
	rowBytes = 2 << 10
)

func (r *read) owner(s *protocol.SearchRequest) [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		r.r.Header.Get("Authorization"), s.Cluster, s.Group, s.Kind, s.Namespace, s.Name, s.LabelSelector, s.Filter, r.version,
	}))
}

// listTable also answers for one name, with a row for each cluster that has it.
func (r *read) listTable(ctx context.Context) error {
	request, err := r.search()
	if err != nil {
		return err
	}
	// All pages have one resourceVersion, or kubectl would not watch from it.
	version, token := tableVersionPrefix+rand.Text(), ""
	if r.options.Continue != "" {
		version, token, _ = strings.Cut(r.options.Continue, ".")
		if !strings.HasPrefix(version, tableVersionPrefix) || token == "" {
			return refuse(http.StatusBadRequest, "continue is not the token of a table; start again without it")
		}
	}
	request.PageToken, request.Cells = token, true
	// kubectl asks for the objects with --sort-by. Only a table whose rows bring their own has a later page.
	if r.query.Get("includeObject") == string(metav1.IncludeObject) {
		request.Manifests = token != "" || r.cachesHaveAll(ctx)
		if !request.Manifests {
			defer r.readRowObjects(ctx)()
		}
	}
	page, err := r.searchPage(ctx, request)
	if err != nil {
		return err
	}
	meta := metav1.ListMeta{ResourceVersion: version}
	if page.NextPageToken != "" {
		meta.Continue = version + "." + page.NextPageToken
	}
	if r.name == "" {
		r.lists.add(version, r.owner(request), token, page)
	} else if len(page.Items) == 0 {
		return r.notFound(page.Missing)
	}
	r.warnOfUnknownCells(page.Items)
	return r.writeJSON(r.table(meta, page.Items...))
}

func (r *read) cachesHaveAll(ctx context.Context) bool {
	sources, err := r.sources(ctx)
	return err == nil && len(sources.Denied) == 0 && len(sources.uncached()) == 0
}

// readRowObjects reads the full objects of a table whose rows cannot all bring their own, and returns their release.
// Without them a table can still be sorted by metadata, and the request does not say by what it will be.
func (r *read) readRowObjects(ctx context.Context) (release func()) {
	// One piece, or each page would read them all again.
	r.options.Limit = 0
	list, err := r.readPage(ctx, 0, "")
	if err != nil {
		r.warn("the rows have only metadata, so --sort-by any other field shows nothing; " +
			"the full objects cannot be read: " + statusOf(err).Message)
		return func() {}
	}
	r.objects = map[rowKey][]byte{}
	for cluster, objects := range list.byCluster {
		for _, object := range objects {
			metadata := gjson.GetBytes(object, "metadata")
			r.objects[rowKey{cluster, metadata.Get("namespace").Str, metadata.Get("name").Str}] = object
		}
	}
	return list.release
}

// searchPage returns up to the client's limit, or else everything, and warns of what is missing.
func (r *read) searchPage(ctx context.Context, request *protocol.SearchRequest) (*protocol.SearchResponse, error) {
	page, err := r.searchUpTo(ctx, request, r.options.Limit)
	if err == nil {
		r.warnOfPage(page, leftOut)
	}
	return page, err
}

func (r *read) searchUpTo(ctx context.Context, request *protocol.SearchRequest, limit int64) (*protocol.SearchResponse, error) {
	size := int64(searchPageSize)
	if request.Manifests {
		size = objectPageSize
	}
	request.PageSize = int32(min(cmp.Or(limit, size), size))
	all := &protocol.SearchResponse{}
	for more := true; more; more = all.NextPageToken != "" && limit == 0 {
		if len(all.Items) >= maxTableRows {
			return nil, refuse(http.StatusRequestEntityTooLarge,
				"the list has more than the limit of %d rows; ask for it in pages, with limit or --chunk-size", maxTableRows)
		}
		page, err := r.client.SearchResources(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, page.Items...)
		all.Missing = append(all.Missing, page.Missing...)
		all.Incomplete = append(all.Incomplete, page.Incomplete...)
		all.Warnings = append(all.Warnings, page.Warnings...)
		all.ServedBy = append(all.ServedBy, page.ServedBy...)
		all.NextPageToken, request.PageToken = page.NextPageToken, page.NextPageToken
	}
	if len(all.Missing) > 0 && request.Cluster != "" {
		return nil, cannotAnswer(all.Missing)
	}
	return all, nil
}

func (r *read) warnOfPage(page *protocol.SearchResponse, absence string) {
	sameCluster := func(a, b *protocol.MissingCluster) bool { return a.Cluster == b.Cluster }
	r.warnOf(slices.CompactFunc(page.Missing, sameCluster), absence)
	for _, warning := range page.Warnings {
		r.warn(warning)
	}
	r.warnOf(slices.CompactFunc(page.Incomplete, sameCluster), incomplete)
}

func (r *read) watchTable(ctx context.Context) error {
	s, err := r.search()
	if err != nil {
		return err
	}
	version := r.options.ResourceVersion
	if !r.fromStart() && !strings.HasPrefix(version, tableVersionPrefix) {
		return refuse(http.StatusGone, "a table can be watched only from a table's resourceVersion; list again")
	}
	shown := r.lists.shown(version, r.owner(s))
	if shown == nil && !r.fromStart() {
		r.warn("this hub does not know the list that the watch follows, so it starts again with every current row")
	}
	s.Cells = true
	return r.watchCache(ctx, s, shown)
}

// watchCache sends how the caches differ from what the client was shown, and then their changes.
func (r *read) watchCache(ctx context.Context, s *protocol.SearchRequest, shown shownRows) error {
	stream, err := r.client.Watch(ctx, &protocol.WatchRequest{
		Cluster: s.Cluster, Group: s.Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name,
		LabelSelector: s.LabelSelector, Filter: s.Filter, Cells: s.Cells, Manifests: s.Manifests,
		Topics: "resources", IncludeQuiet: true,
	})
	if err != nil {
		return err
	}
	if err := r.catchUp(ctx, stream, shown); err != nil {
		return err
	}
	for {
		event, err := nextEvent(stream)
		if err == nil {
			err = r.writeRow(event.Type, event.Resource, shown)
		}
		if err != nil {
			return err
		}
	}
}

func nextEvent(stream grpc.ServerStreamingClient[protocol.WatchEvent]) (*protocol.WatchEvent, error) {
	event, err := stream.Recv()
	if event.GetType() == protocol.EventReset {
		return nil, refuse(http.StatusGone, "%s", event.Message)
	}
	return event, err
}

// currentRows reads a watch up to the end of the current state.
func currentRows(
	ctx context.Context, stream grpc.ServerStreamingClient[protocol.WatchEvent], shown shownRows,
) (map[rowKey]*protocol.Resource, []*protocol.MissingCluster, error) {
	current := map[rowKey]*protocol.Resource{}
	for {
		switch event, err := nextEvent(stream); {
		case err != nil:
			return nil, nil, err
		case event.Type == protocol.EventSynced:
			return current, event.Missing, nil
		case event.Type == protocol.EventDeleted:
			delete(current, keyOf(event.Resource))
		default:
			if version, listed := shown[keyOf(event.Resource)]; listed && version == event.Resource.ResourceVersion {
				event.Resource.ManifestJson = "" // the client has it
			}
			if err := budget.Draw(ctx, rowBytes+int64(len(event.Resource.ManifestJson))); err != nil {
				return nil, nil, err
			}
			current[keyOf(event.Resource)] = event.Resource
		}
	}
}

// catchUp sends how the current state differs from what the client was shown.
// It leaves in shown only the rows of clusters that cannot answer yet.
func (r *read) catchUp(ctx context.Context, stream grpc.ServerStreamingClient[protocol.WatchEvent], shown shownRows) error {
	ctx, release := budget.Part(ctx)
	defer release()
	current, missing, err := currentRows(ctx, stream, shown)
	if err != nil {
		return err
	} else if len(missing) > 0 && !r.fleetWide() {
		return cannotAnswer(missing)
	}
	rows := slices.SortedFunc(maps.Values(current), func(a, b *protocol.Resource) int {
		return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	r.warnOf(missing, leftOut)
	r.warnOf(clustersWith(rows, (*protocol.Resource).GetStale, "its data is stale"), incomplete)
	if r.asTable {
		r.warnOfUnknownCells(rows)
	}
	if err := r.beginWatch(); err != nil {
		return err
	}
	// kubectl has printed a named object already, and so skips one event, however many clusters have the name.
	if _, named := r.fields.RequiresExactMatch("metadata.name"); named && r.asTable && r.fromStart() && len(rows) > 1 {
		return r.writeEvent(protocol.EventAdded, r.table(metav1.ListMeta{}, rows...))
	}
	for key := range shown {
		if current[key] == nil && !slices.ContainsFunc(missing, func(m *protocol.MissingCluster) bool { return m.Cluster == key.cluster }) {
			gone := &protocol.Resource{Cluster: key.cluster, Namespace: key.namespace, Name: key.name}
			if err := r.writeRow(protocol.EventDeleted, gone, shown); err != nil {
				return err
			}
		}
	}
	for _, row := range rows {
		if err := r.writeRow(protocol.EventAdded, row, shown); err != nil {
			return err
		}
	}
	return nil
}

// clustersWith names, once each, the clusters that have a row which passes a test. The rows are in the order of cluster.
func clustersWith(rows []*protocol.Resource, test func(*protocol.Resource) bool, reason string) (clusters []*protocol.MissingCluster) {
	for _, row := range rows {
		if (len(clusters) == 0 || clusters[len(clusters)-1].Cluster != row.Cluster) && test(row) {
			clusters = append(clusters, &protocol.MissingCluster{Cluster: row.Cluster, Reason: reason})
		}
	}
	return clusters
}

// writeRow leaves out a row that the client has from its list.
func (r *read) writeRow(eventType string, row *protocol.Resource, shown shownRows) error {
	version, listed := shown[keyOf(row)]
	delete(shown, keyOf(row))
	if listed && eventType == protocol.EventAdded {
		eventType = protocol.EventModified
		if version == row.ResourceVersion {
			return nil
		}
	}
	if !r.asTable {
		return r.writeCachedObject(eventType, row)
	}
	return r.writeEvent(eventType, r.table(metav1.ListMeta{ResourceVersion: row.ResourceVersion}, row))
}
