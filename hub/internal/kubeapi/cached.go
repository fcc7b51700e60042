package kubeapi

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/budget"
	"github.com/shoal-fleet/shoal/protocol"
)

const (
	// maxLiveClusters is the most that the service reads live at once.
	maxLiveClusters = 50
	cursorPrefix    = "cache-"
)

// cursor is a place in a list of full objects from the caches. It means the same on every hub.
type cursor struct {
	// Version is the resourceVersion of all pages.
	Version string `json:"v"`
	Token   string `json:"t,omitempty"`
	// Agent gave the version of one cluster. Its pages are as new as that, even if they are stale.
	Agent string `json:"a,omitempty"`
}

func (c cursor) encode() string {
	encoded, _ := json.Marshal(c) // strings
	return cursorPrefix + base64.RawURLEncoding.EncodeToString(encoded)
}

func decodeCursor(token string) (c cursor, err error) {
	encoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, cursorPrefix))
	if err != nil || json.Unmarshal(encoded, &c) != nil || c.Token == "" {
		return c, errBadContinue()
	}
	return c, nil
}

func errBadContinue() error {
	return refuse(http.StatusBadRequest, "continue is not the token of a list of these objects; start again without it")
}

// sources is what the caches hold of the request's kind.
type sources struct{ *protocol.SourcesResponse }

func (r *read) sources(ctx context.Context) (sources, error) {
	answer, err := r.client.ListSources(ctx, &protocol.SourcesRequest{
		Cluster: cmp.Or(r.only, r.served.Cluster), Group: r.kind.Group, Version: r.version,
		Resource: r.kind.Resource, Namespace: r.namespace,
	})
	return sources{answer}, err
}

func (s sources) uncached() (clusters []*protocol.MissingCluster) {
	for _, item := range s.Items {
		if item.Uncached != "" {
			clusters = append(clusters, &protocol.MissingCluster{Cluster: item.Cluster, Reason: item.Uncached})
		}
	}
	return clusters
}

// needLive reports whether a live read would show more than the caches, and is possible.
func (s sources) needLive() bool { return len(s.uncached()) > 0 && len(s.Items) <= maxLiveClusters }

// start gives a list its version. The caches' own versions, taken before the first page, let a live watch go on
// from it at any hub: that repeats some changes, and loses none. Any other list has to be remembered.
func (s sources) start(fleetWide bool) cursor {
	at, usable := positions{}, len(s.Missing) == 0 && len(s.Items) <= maxLiveClusters
	for _, item := range s.Items {
		maps.Copy(at, item.Versions)
		usable = usable && item.Uncached == "" && (item.Current || (!fleetWide && len(item.Versions) > 0))
	}
	switch {
	case !usable:
		return cursor{Version: newListVersion()}
	case fleetWide:
		return cursor{Version: at.encode(true)}
	}
	return cursor{Version: at.encode(false), Agent: s.Items[0].ServedBy}
}

// holds reports whether a page is known to have every change up to the cursor's version.
func (c cursor) holds(page *protocol.SearchResponse) bool {
	if c.Agent != "" {
		return !slices.ContainsFunc(page.ServedBy, func(agent string) bool { return agent != c.Agent })
	}
	at, _ := decodePositions(c.Version) // one that is damaged has no clusters
	followed := at.clusters()
	isFollowed := func(m *protocol.MissingCluster) bool { return followed[m.Cluster] }
	return !slices.ContainsFunc(page.Missing, isFollowed) && !slices.ContainsFunc(page.Incomplete, isFollowed) &&
		!slices.ContainsFunc(page.Items, func(item *protocol.Resource) bool { return !followed[item.Cluster] })
}

func (r *read) hasManifest(item *protocol.Resource) bool {
	return item.ManifestJson != "" && item.Version == r.version
}

// readCache reads up to limit full objects from the caches, or all for 0.
func (r *read) readCache(ctx context.Context, at cursor, limit int64) (_ *objectList, err error) {
	request, err := r.search()
	if err != nil {
		return nil, err
	}
	request.Manifests, request.PageToken = true, at.Token
	ctx, release := budget.Part(ctx)
	defer func() {
		if err != nil {
			release()
		}
	}()
	page, err := r.searchUpTo(ctx, request, limit)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(at.Version, listVersionPrefix) && !at.holds(page) {
		if at.Token != "" {
			return nil, refuse(http.StatusGone, "a cluster's cache has moved or become stale since the first page; list again")
		}
		at = cursor{Version: newListVersion()}
	}
	r.dropPartial(page)
	r.warnOfPage(page, r.absence())
	// A cluster's own endpoint watches live, and so must not go on from such a list.
	if strings.HasPrefix(at.Version, listVersionPrefix) && r.fleetWide() && r.name == "" {
		r.lists.add(at.Version, r.owner(request), at.Token, page)
	}
	list := &objectList{byCluster: map[string][][]byte{}, version: at.Version, release: release}
	for _, item := range page.Items {
		list.byCluster[item.Cluster] = append(list.byCluster[item.Cluster], r.marked([]byte(item.ManifestJson), item.Cluster))
		item.ManifestJson = ""
	}
	if page.NextPageToken != "" {
		at.Token = page.NextPageToken
		list.next = at.encode()
	}
	return list, nil
}

// dropPartial takes out the objects that a cache does not have in full, and warns of their clusters.
func (r *read) dropPartial(page *protocol.SearchResponse) {
	var lacking []*protocol.MissingCluster
	page.Items = slices.DeleteFunc(page.Items, func(item *protocol.Resource) bool {
		if r.hasManifest(item) {
			return false
		}
		reason := "its agent keeps only the manifests of app roots"
		if item.Version != r.version {
			reason = "its cache has them in version " + item.Version
		}
		if len(lacking) == 0 || lacking[len(lacking)-1].Cluster != item.Cluster {
			lacking = append(lacking, &protocol.MissingCluster{Cluster: item.Cluster, Reason: reason + "; use that cluster's context"})
		}
		return true
	})
	r.warnOf(lacking, "has objects that are left out")
}
