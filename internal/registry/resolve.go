package registry

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Local is what reading and writing Secrets needs to know of the management cluster.
type Local struct {
	Access Access
	// Enabled is whether it may be one of the clusters.
	Enabled bool
}

// Resolver turns the cluster Secrets of a namespace into clusters. It parses
// each Secret once, and an unchanged cluster keeps its pointer. The zero value
// is ready; it is not safe for concurrent use.
type Resolver struct {
	local    Access
	parsed   map[string]parsedSecret
	implicit *Cluster
}

type parsedSecret struct {
	secret  *corev1.Secret
	cluster *Cluster
	err     error
}

// Resolve returns the usable and the refused registrations, each sorted by ID.
// The result does not depend on the order of secrets, which must not be changed later.
func (r *Resolver) Resolve(secrets []*corev1.Secret, local Local) (clusters []*Cluster, invalid []Invalid) {
	r.parse(secrets, local.Access)
	refuse := func(secret *corev1.Secret, cause error) {
		invalid = append(invalid, Invalid{ID: secret.Name, Name: field(secret, "name"), Labels: labels.Set(secret.Labels).String(),
			Reason: fmt.Sprintf("cluster Secret %s/%s: %v; this cluster is skipped until it is fixed",
				secret.Namespace, secret.Name, cause)})
	}
	var usable []*Cluster
	for _, p := range r.parsed {
		if p.err != nil {
			refuse(p.secret, p.err)
		} else if local.Enabled || p.cluster.Server != InClusterServer {
			usable = append(usable, p.cluster)
		}
	}
	clusters = oldestPerServer(usable, func(c *Cluster, winner string) {
		refuse(r.parsed[c.ID].secret,
			fmt.Errorf("server %s is already registered by Secret %s, so delete one of the two", c.Server, winner))
	})
	if local.Enabled && !r.mentionsInCluster() {
		clusters = append(clusters, r.implicitEntry())
	}
	slices.SortFunc(clusters, byID)
	slices.SortFunc(invalid, func(a, b Invalid) int { return cmp.Compare(a.ID, b.ID) })
	return clusters, invalid
}

func (r *Resolver) parse(secrets []*corev1.Secret, local Access) {
	parsed := make(map[string]parsedSecret, len(secrets))
	for _, secret := range secrets {
		p := r.parsed[secret.Name]
		if p.secret != secret || !local.Equal(r.local) {
			cluster, err := FromSecret(secret, local)
			if cluster.Equal(p.cluster) {
				cluster = p.cluster
			}
			p = parsedSecret{secret, cluster, err}
		}
		parsed[secret.Name] = p
	}
	r.parsed, r.local = parsed, local
}

// mentionsInCluster counts broken Secrets too: a typo in one that limits the
// local cluster to some namespaces must not open up all of it.
func (r *Resolver) mentionsInCluster() bool {
	for _, p := range r.parsed {
		if (p.err == nil && p.cluster.Server == InClusterServer) || (p.err != nil && serverOf(p.secret) == InClusterServer) {
			return true
		}
	}
	return false
}

func (r *Resolver) implicitEntry() *Cluster {
	entry := &Cluster{
		ID: InClusterName, Name: InClusterName, Server: InClusterServer, Source: SourceSecrets,
		implicit: true, access: seal(localRoute(&Config{}, r.local)),
	}
	if _, taken := r.parsed[entry.ID]; taken {
		entry.ID = "in_cluster" // no Secret can have this name
	}
	if !entry.Equal(r.implicit) {
		r.implicit = entry
	}
	return r.implicit
}

// serverOf is "" for a Secret with no usable server.
func serverOf(secret *corev1.Secret) string {
	server, _ := NormalizeServer(field(secret, "server"))
	return server
}
