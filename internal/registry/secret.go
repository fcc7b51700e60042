package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shoal-fleet/shoal/internal/textfile"
)

// Labels and annotations of a cluster Secret.
const (
	// SecretSelector selects cluster Secrets.
	SecretSelector = typeLabel + "=" + typeCluster
	// VersionLabel holds the Kubernetes version of a cluster that asks for it.
	VersionLabel = "argocd.argoproj.io/kubernetes-version"

	typeLabel           = "argocd.argoproj.io/secret-type"
	typeCluster         = "cluster"
	autoLabel           = "argocd.argoproj.io/auto-label-cluster-info"
	refreshAnnotation   = "argocd.argoproj.io/refresh"
	skipAnnotation      = "argocd.argoproj.io/skip-reconcile"
	pinAnnotation       = "shoal-fleet.github.io/pin"
	managedByAnnotation = "managed-by"
	managedByArgoCD     = "argocd.argoproj.io"
)

// hiddenAnnotations are not the cluster's. All but the first are where
// deployment tools keep a copy of the Secret, credentials included.
var hiddenAnnotations = []string{
	managedByAnnotation, corev1.LastAppliedConfigAnnotation,
	"kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",
}

// FromSecret reads one cluster Secret. local is the way to the management
// cluster, for a Secret that names InClusterServer.
func FromSecret(secret *corev1.Secret, local Access) (*Cluster, error) {
	server, err := NormalizeServer(field(secret, "server"))
	if err != nil {
		return nil, err
	}
	config, err := parseConfig(secret.Data["config"])
	if err != nil {
		return nil, err
	}
	access, err := secretAccess(server, config, local)
	if err != nil {
		return nil, err
	}
	namespaces, err := parseNamespaces(field(secret, "namespaces"))
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		ID: secret.Name, Name: cmp.Or(field(secret, "name"), server), Server: server, Project: field(secret, "project"),
		Labels: without(secret.Labels, typeLabel), Annotations: without(secret.Annotations, hiddenAnnotations...),
		Namespaces: namespaces, ClusterResources: strings.EqualFold(field(secret, "clusterResources"), "true"),
		Source: SourceSecrets, AutoLabel: strings.EqualFold(secret.Labels[autoLabel], "true"),
		access: access, uid: secret.UID, created: secret.CreationTimestamp.Time,
	}
	c.readAnnotations()
	return c, nil
}

func field(secret *corev1.Secret, key string) string {
	raw := secret.Data[key]
	if text, err := textfile.Decode(raw); err == nil {
		raw = text
	}
	return trim(strings.ToValidUTF8(string(raw), "\ufffd"))
}

func without(all map[string]string, keys ...string) map[string]string {
	kept := maps.Clone(all)
	for _, key := range keys {
		delete(kept, key)
	}
	return kept
}

func parseNamespaces(list string) ([]string, error) {
	var names []string
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("item %d of namespaces is not a namespace's name; separate plain names with commas", len(names)+1)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func secretAccess(server string, config *Config, local Access) (Access, error) {
	r := route{Host: server, Config: *config}
	if server == InClusterServer {
		r = localRoute(config, local)
	} else {
		var err error
		r.EKS, err = config.eks()
		if err != nil {
			return Access{}, err
		}
		if r.EKS != nil || r.ExecProviderConfig != nil {
			r.Username, r.Password, r.BearerToken = "", "", ""
		}
		if r.EKS != nil {
			r.AWSAuthConfig, r.ExecProviderConfig = nil, nil
		}
	}
	if err := r.check(); err != nil {
		return Access{}, err
	}
	return seal(r), nil
}

// localRoute lets a Secret bring its own credentials, but never redirect Shoal's.
func localRoute(config *Config, local Access) route {
	r := route{Host: InClusterServer}
	if local.open != nil {
		r = local.open()
	}
	r.DisableCompression = r.DisableCompression || config.DisableCompression
	if config.Username == "" && config.Password == "" && config.BearerToken == "" {
		return r
	}
	t := r.TLSClientConfig
	t.CertData, t.KeyData = nil, nil
	return route{Host: r.Host, CAFile: r.CAFile, Config: Config{
		Username: config.Username, Password: config.Password, BearerToken: config.BearerToken,
		TLSClientConfig: t, ProxyURL: cmp.Or(config.ProxyURL, r.ProxyURL), DisableCompression: r.DisableCompression,
	}}
}
