package management

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/shoal-fleet/shoal/internal/registry"
)

// inventories has the sources whose credentials only agents read, in order of precedence.
var inventories = []struct {
	name string
	open func(*Source) (inventory, error)
}{
	{registry.SourceClusterAPI, openClusterAPI},
	{registry.SourceClusterProfile, openClusterProfiles},
	{registry.SourceKarmada, openKarmada},
	{registry.SourceKubeconfigSecrets, openKubeconfigSecrets},
}

func openClusterAPI(s *Source) (inventory, error) {
	link, namespaces := s.cluster.link, s.config.ClusterAPINamespaces
	clusters := customKind[registry.ClusterAPICluster](link, "Cluster API Clusters", "clusters",
		"/apis/cluster.x-k8s.io/v1beta2", "/apis/cluster.x-k8s.io/v1beta1")
	// The keys of a cluster's CAs have the same label, and are never fetched.
	secrets := secretKind(link, registry.ClusterAPINameLabel, credentialDelay, func(key objectKey, metadata []byte) bool {
		cluster := gjson.GetBytes(metadata, "metadata.labels").Map()[registry.ClusterAPINameLabel].Str
		return key.name == registry.ClusterAPISecretName(cluster)
	})
	return &follower[registry.ClusterAPICluster]{
		source: registry.SourceClusterAPI, objects: clusters.watch(namespaces), secrets: secrets.watch(namespaces),
		secretOf: func(c *registry.ClusterAPICluster) objectKey {
			return objectKey{c.Metadata.Namespace, registry.ClusterAPISecretName(c.Metadata.Name)}
		},
		convert: (*registry.ClusterAPICluster).Cluster,
	}, nil
}

func openClusterProfiles(s *Source) (inventory, error) {
	path := s.config.ProviderFile
	if path == "" {
		return nil, errors.New(
			"--clusters-from=cluster-profile needs the plugins that log in to clusters; give --clusterprofile-provider-file")
	}
	files := watchFirst(path)
	providers, err := registry.ReadProviders(path)
	if err != nil {
		return nil, fmt.Errorf("--clusterprofile-provider-file: %w", err)
	}
	var changed bool
	var problem string
	s.fileChecks = append(s.fileChecks, func() {
		if !files.settled() {
			return
		}
		read, err := registry.ReadProviders(path)
		if err != nil {
			problem = fmt.Sprintf("--clusterprofile-provider-file: %v; the last good providers stay until it is fixed", err)
			return
		}
		providers, changed, problem = read, true, ""
	})
	profiles := customKind[registry.ClusterProfile](s.cluster.link, "ClusterProfiles", "clusterprofiles",
		"/apis/multicluster.x-k8s.io/v1alpha1")
	return &follower[registry.ClusterProfile]{
		source: registry.SourceClusterProfile, objects: profiles.watch(s.config.ClusterProfileNamespaces),
		convert: func(p *registry.ClusterProfile, _ *corev1.Secret) (*registry.Cluster, error) {
			return p.Cluster(providers)
		},
		refresh: func() (bool, string) {
			defer func() { changed = false }()
			return changed, problem
		},
	}, nil
}

func openKarmada(s *Source) (inventory, error) {
	link, way := s.cluster.link, s.config.KarmadaAccess
	if s.config.KarmadaKubeconfig != "" {
		var err error
		link, err = s.openLink("Karmada's API server", s.config.KarmadaKubeconfig)
		if err != nil {
			return nil, fmt.Errorf("--karmada-kubeconfig: %w", err)
		}
	}
	access := link.current.Load().access
	clusters := customKind[registry.KarmadaCluster](link, "Karmada Clusters", "clusters", "/apis/cluster.karmada.io/v1alpha1")
	return &follower[registry.KarmadaCluster]{
		source: registry.SourceKarmada, objects: clusters.watch(nil), secrets: secretKind(link, "", credentialDelay, nil),
		secretOf: func(c *registry.KarmadaCluster) objectKey {
			if c.Proxied(way) {
				return objectKey{}
			}
			return objectKey{c.Spec.SecretRef.Namespace, c.Spec.SecretRef.Name}
		},
		convert: func(c *registry.KarmadaCluster, secret *corev1.Secret) (*registry.Cluster, error) {
			return c.Cluster(way, secret, access)
		},
		refresh: func() (bool, string) {
			old := access
			access = link.current.Load().access
			return !access.Equal(old), ""
		},
	}, nil
}

func openKubeconfigSecrets(s *Source) (inventory, error) {
	secrets := secretKind(s.cluster.link, s.config.SecretSelector, deletionDelay, nil)
	return &follower[corev1.Secret]{
		source: registry.SourceKubeconfigSecrets, objects: secrets.watch(s.config.SecretNamespaces),
		convert: func(secret, _ *corev1.Secret) (*registry.Cluster, error) {
			return registry.FromKubeconfigSecret(secret, s.config.SecretKeys)
		},
	}, nil
}

// customKind reads the first of some API versions that is served.
func customKind[T any](link *link, what, resource string, versions ...string) *watched[T] {
	return &watched[T]{delay: deletionDelay, open: func(namespace string) *feed[T] {
		scope, where := scopeOf(namespace)
		f := &feed[T]{
			what: what + where, reduce: decodeLeniently[T],
			table: table[T]{equal: func(a, b *T) bool { return reflect.DeepEqual(a, b) }},
		}
		for _, version := range versions {
			f.versions = append(f.versions, version+scope+"/"+resource)
		}
		f.path = f.versions[0]
		return f.start(link)
	}}
}

func secretKind(link *link, selector string, delay time.Duration, only func(objectKey, []byte) bool) *watched[corev1.Secret] {
	return &watched[corev1.Secret]{delay: delay, open: func(namespace string) *feed[corev1.Secret] {
		f := secretFeed("Secrets", namespace, selector)
		f.only = only
		return f.start(link)
	}}
}

// openConnectors follows the Secrets of clusters that dial out. A deletion counts at once, since it cuts a connector off.
func openConnectors(s *Source) inventory {
	secrets := &watched[corev1.Secret]{open: func(namespace string) *feed[corev1.Secret] {
		f := secretFeed("connectors' Secrets", namespace, registry.ConnectorSelector)
		f.optional = true
		return f.start(s.cluster.link)
	}}
	return &follower[corev1.Secret]{
		source: registry.SourceConnector, objects: secrets.watch([]string{s.config.Namespace}),
		convert: func(secret, _ *corev1.Secret) (*registry.Cluster, error) { return registry.FromConnectorSecret(secret) },
	}
}
