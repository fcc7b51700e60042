package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/shoal-fleet/shoal/agent/internal/mirror/apiclient"
	"github.com/shoal-fleet/shoal/agent/internal/mirror/wire"
	"github.com/shoal-fleet/shoal/agent/internal/store"
)

// API is a kind that the cluster serves, in its preferred version.
type API struct {
	store.Type
	ShortNames, Categories []string
	// Watchable means that the kind has both list and watch.
	Watchable bool
}

// Catalog is the result of discovery. It never changes. Its fields are part of the snapshot format.
type Catalog struct {
	// APIs is in the order of GroupKind.
	APIs []*API
	// Versions has each served groupVersion and groupVersion/Kind that can be watched, sorted.
	Versions []string
	// Failed gives the reason for each group that could not be discovered in full.
	Failed map[string]string
}

// Find returns a kind, or nil.
func (c *Catalog) Find(kind store.GroupKind) *API {
	i, found := slices.BinarySearchFunc(c.APIs, kind, func(api *API, kind store.GroupKind) int { return api.Compare(kind) })
	if !found {
		return nil
	}
	return c.APIs[i]
}

// Named reports whether name is the kind, plural or a short name, in any letter
// case, perhaps followed by a dot and the group.
func (a *API) Named(name string) bool {
	name, group, qualified := strings.Cut(name, ".")
	if qualified && !strings.EqualFold(group, a.Group) {
		return false
	}
	equal := func(known string) bool { return strings.EqualFold(known, name) }
	return equal(a.Kind) || equal(a.Resource) || slices.ContainsFunc(a.ShortNames, equal)
}

func (c *Catalog) add(api *API) {
	i, found := slices.BinarySearchFunc(c.APIs, api, func(a, b *API) int { return a.Compare(b.GroupKind) })
	if !found {
		c.APIs = slices.Insert(c.APIs, i, api)
	} else if api.Watchable && !c.APIs[i].Watchable {
		c.APIs[i] = api
	}
}

// discover reads the cluster's kinds. What it knew of a group that fails now carries over.
func discover(ctx context.Context, conn *apiclient.Connection, previous *Catalog, etag *string) (*Catalog, error) {
	client, err := conn.Discovery(etag)
	if err != nil {
		return nil, err
	}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, client)
	catalog := &Catalog{Failed: map[string]string{}}
	partial, isPartial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err)
	if isPartial {
		catalog.carryOver(previous, partial.Groups)
	} else if err != nil {
		return nil, err
	}
	byVersion := map[string]*metav1.APIResourceList{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list
	}
	for _, group := range groups {
		// The first version to have a kind wins.
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			if list := byVersion[version.GroupVersion]; list != nil {
				catalog.addVersion(group.Name, version, list.APIResources)
			}
		}
	}
	if len(catalog.APIs) == 0 {
		return nil, errors.New("the server lists no API")
	}
	slices.Sort(catalog.Versions)
	catalog.Versions = slices.Clip(slices.Compact(catalog.Versions))
	if slices.Equal(catalog.Versions, previous.Versions) {
		catalog.Versions = previous.Versions
	}
	return catalog, nil
}

func (c *Catalog) carryOver(previous *Catalog, failures map[schema.GroupVersion]error) {
	for version, err := range failures {
		reason := fmt.Sprintf("cannot discover %s: %v", version, err)
		if _, stale := errors.AsType[discovery.StaleGroupVersionError](err); stale {
			reason = fmt.Sprintf("cannot discover %s: its aggregated API server is not available; see kubectl get apiservice %s.%s",
				version, version.Version, version.Group)
		}
		c.Failed[version.Group] = max(c.Failed[version.Group], reason[:min(len(reason), wire.MaxMessageBytes)])
		for _, api := range previous.APIs {
			if api.Group == version.Group && api.Version == version.Version {
				c.add(api)
				c.Versions = append(c.Versions, version.String(), version.String()+"/"+api.Kind)
			}
		}
	}
}

func (c *Catalog) addVersion(group string, version metav1.GroupVersionForDiscovery, resources []metav1.APIResource) {
	for _, resource := range resources {
		if strings.Contains(resource.Name, "/") || resource.Kind == "" {
			continue
		}
		api := &API{
			Type: store.Type{
				GroupKind: store.GroupKind{Group: group, Kind: resource.Kind},
				Version:   version.Version, Resource: resource.Name, Namespaced: resource.Namespaced,
			},
			ShortNames: resource.ShortNames, Categories: resource.Categories,
			Watchable: slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "watch"),
		}
		c.add(api)
		if api.Watchable {
			c.Versions = append(c.Versions, version.GroupVersion, version.GroupVersion+"/"+api.Kind)
		}
	}
}
