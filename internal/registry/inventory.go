package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The values of Cluster.Source.
const (
	SourceSecrets           = "secrets"
	SourceKubeconfig        = "kubeconfig"
	SourceClusterAPI        = "cluster-api"
	SourceClusterProfile    = "cluster-profile"
	SourceKarmada           = "karmada"
	SourceKubeconfigSecrets = "kubeconfig-secrets"
)

// serverAnnotation replaces the server of a kubeconfig that was written for use from elsewhere.
const serverAnnotation = "shoal-fleet.github.io/server"

// Meta is what Shoal keeps of an inventory object's metadata. It leaves out what changes with every write.
type Meta struct {
	Namespace, Name     string
	Labels, Annotations map[string]string
	CreationTimestamp   metav1.Time
}

// cluster starts an inventory's cluster. No Kubernetes name has an underscore, so IDs cannot collide.
func (m *Meta) cluster(source, prefix string) *Cluster {
	parts := slices.DeleteFunc([]string{prefix, m.Namespace, m.Name}, func(part string) bool { return part == "" })
	c := &Cluster{
		ID: strings.Join(parts, "_"), Name: m.Name, Source: source, created: m.CreationTimestamp.Time,
		Labels: m.Labels, Annotations: without(m.Annotations, hiddenAnnotations...),
	}
	c.readAnnotations()
	return c
}

// readAnnotations takes a value that does not parse as absent, as Argo CD does.
func (c *Cluster) readAnnotations() {
	c.Pin = trim(c.Annotations[pinAnnotation])
	c.Skip, _ = strconv.ParseBool(strings.ToLower(trim(c.Annotations[skipAnnotation])))
	c.RefreshAt, _ = time.Parse(time.RFC3339, trim(c.Annotations[refreshAnnotation]))
}

func (c *Cluster) pending(format string, args ...any) *Cluster {
	c.Pending, c.Skip = fmt.Sprintf(format, args...), true
	return c
}

// reachBy also returns the cluster with an error, for its ID and name.
func (c *Cluster) reachBy(r route, err error) (*Cluster, error) {
	if err == nil {
		err = r.check()
	}
	if err == nil {
		c.Server, c.access = r.Host, seal(r)
	}
	return c, err
}

// OnePerServer keeps the oldest of one inventory's clusters that share a server, and refuses the others.
// The clusters that it returns are sorted by ID.
func OnePerServer(all []*Cluster) (clusters []*Cluster, invalid []Invalid) {
	clusters = oldestPerServer(all, func(c *Cluster, winner string) {
		reason := fmt.Sprintf("%s: server %s is already that of %s; remove one of the two, or correct its server",
			c.Source, c.Server, winner)
		invalid = append(invalid, Invalid{ID: c.ID, Name: c.Name, Reason: reason})
	})
	slices.SortFunc(clusters, byID)
	return clusters, invalid
}

func oldestPerServer(all []*Cluster, refuse func(c *Cluster, winner string)) (kept []*Cluster) {
	slices.SortFunc(all, func(a, b *Cluster) int { return cmp.Or(a.created.Compare(b.created), byID(a, b)) })
	winners := make(map[string]string, len(all))
	for _, c := range all {
		if c.Pending != "" {
			kept = append(kept, c)
		} else if winner, taken := winners[c.Server]; taken {
			refuse(c, winner)
		} else {
			winners[c.Server] = c.ID
			kept = append(kept, c)
		}
	}
	return kept
}

func byID(a, b *Cluster) int { return cmp.Compare(a.ID, b.ID) }

// Merge joins the clusters of several sources, in order of precedence. A cluster whose server an
// earlier source has becomes an alias of that one, whose labels and credentials stay its own.
func Merge(sources ...[]*Cluster) (clusters []*Cluster, invalid []Invalid) {
	byServer, taken := map[string]int{}, map[string]string{}
	add := func(c *Cluster) {
		if source, collides := taken[c.ID]; collides {
			reason := fmt.Sprintf("%s: the ID %s belongs to a cluster from %s; rename one of the two", c.Source, c.ID, source)
			invalid = append(invalid, Invalid{ID: c.ID, Name: c.Name, Reason: reason})
			return
		}
		taken[c.ID] = c.Source
		first, known := byServer[c.Server]
		if known && clusters[first].Source != c.Source && c.Source != SourceConnector {
			winner := *clusters[first]
			winner.Aliases = append(slices.Clone(winner.Aliases), c.ID)
			clusters[first] = &winner
			return
		}
		if !known && c.Pending == "" {
			byServer[c.Server] = len(clusters)
		}
		clusters = append(clusters, c)
	}
	// One that is pending must not hide one that works.
	for _, pending := range []bool{false, true} {
		for _, c := range slices.Concat(sources...) {
			if (c.Pending != "") == pending {
				add(c)
			}
		}
	}
	slices.SortFunc(clusters, byID)
	return clusters, invalid
}
