// Package management is the one source of registration, settings and
// Applications for hubs and agents. It follows the management cluster, a kubeconfig
// and inventories, and publishes what it finds as an immutable State. When it
// cannot look, it keeps the last State and marks it stale.
package management

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shoal-fleet/shoal/internal/registry"
)

const (
	podNamespaceFile      = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
	defaultSecretSelector = "sigs.k8s.io/multicluster-runtime-kubeconfig=true"
)

var defaultSecretKeys = []string{"kubeconfig", "value", "value.yaml", "config", "Config"}

// Config says where to look. Zero values mean the defaults.
type Config struct {
	Kubeconfig, ClustersFrom, Namespace, SettingsFile string
	ApplicationNamespaces                             []string
	NoInCluster                                       bool

	// An inventory with no namespaces is read in all.
	ClusterAPINamespaces, ClusterProfileNamespaces, SecretNamespaces []string
	ProviderFile, KarmadaKubeconfig, KarmadaAccess, SecretSelector   string
	SecretKeys                                                       []string
	// Hub means that the inventories are not read, but relayed by agents.
	Hub bool
	// ArgoCDRBAC has argocd-rbac-cm followed too.
	ArgoCDRBAC bool

	// sources has the words of ClustersFrom.
	sources []string
}

// RegisterFlags adds the flags that hubs and agents share.
func (c *Config) RegisterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.Kubeconfig, "kubeconfig", c.Kubeconfig,
		"kubeconfig file (default: the pod's service account, else KUBECONFIG, else ~/.kube/config)")
	c.ClustersFrom = cmp.Or(c.ClustersFrom, registry.SourceSecrets)
	flags.Var(&commaList{text: &c.ClustersFrom}, "clusters-from", "where clusters are registered, with commas between: "+
		"secrets (Argo CD's), kubeconfig (every context), cluster-api, cluster-profile, karmada, kubeconfig-secrets")
	flags.StringVar(&c.Namespace, "namespace", c.Namespace,
		`namespace of cluster Secrets, argocd-cm and Applications (default: the pod's, else "argocd")`)
	flags.StringVar(&c.SettingsFile, "settings", c.SettingsFile, "file that holds argocd-cm, read instead of the ConfigMap")
	flags.StringSliceVar(&c.ApplicationNamespaces, "application-namespaces", c.ApplicationNamespaces,
		"further namespaces with Applications, as globs or /regular expressions/")
	flags.BoolVar(&c.NoInCluster, "no-in-cluster", c.NoInCluster, "leave the management cluster out of the clusters")
	c.registerInventoryFlags(flags)
}

// registerInventoryFlags adds flags that only agents use. Hubs take them too, so that both can be given the same.
func (c *Config) registerInventoryFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&c.ClusterAPINamespaces, "cluster-api-namespaces", nil, "namespaces with Cluster API's Clusters (default: all)")
	flags.StringSliceVar(&c.ClusterProfileNamespaces, "cluster-profile-namespaces", nil, "namespaces with ClusterProfiles (default: all)")
	flags.StringVar(&c.ProviderFile, "clusterprofile-provider-file", "",
		"file of the plugins that log in to the clusters of ClusterProfiles")
	flags.StringVar(&c.KarmadaKubeconfig, "karmada-kubeconfig", "", "kubeconfig of Karmada's API server (default: the management cluster)")
	flags.StringVar(&c.KarmadaAccess, "karmada-access", registry.KarmadaAuto,
		"how agents reach Karmada's members: direct, proxy (through Karmada), or auto (direct for Push members)")
	flags.StringSliceVar(&c.SecretNamespaces, "kubeconfig-secrets-namespaces", nil, "namespaces with kubeconfig Secrets (default: all)")
	flags.StringVar(&c.SecretSelector, "kubeconfig-secrets-selector", defaultSecretSelector, "label selector of kubeconfig Secrets")
	flags.StringSliceVar(&c.SecretKeys, "kubeconfig-secrets-keys", defaultSecretKeys,
		"keys that may hold the kubeconfig in such a Secret; the first that it has is used")
}

// commaList is a flag whose repeats add up.
type commaList struct {
	text *string
	set  bool
}

func (l *commaList) Type() string { return "strings" }

func (l *commaList) String() string { return *l.text }

func (l *commaList) Set(text string) error {
	if l.set {
		text = *l.text + "," + text
	}
	*l.text, l.set = text, true
	return nil
}

func (c *Config) from(source string) bool { return slices.Contains(c.sources, source) }

func words(texts ...string) []string {
	return strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func (c *Config) checkSources() error {
	c.sources = words(strings.ToLower(c.ClustersFrom))
	if len(c.sources) == 0 {
		c.sources = []string{registry.SourceSecrets}
	}
	known := []string{registry.SourceSecrets, registry.SourceKubeconfig}
	for _, inventory := range inventories {
		known = append(known, inventory.name)
	}
	for _, source := range c.sources {
		if !slices.Contains(known, source) {
			return fmt.Errorf("--clusters-from %q is unknown; use some of %s", source, strings.Join(known, ", "))
		}
	}
	return nil
}

func (c *Config) checkInventories() error {
	for flag, list := range map[string]*[]string{
		"cluster-api": &c.ClusterAPINamespaces, "cluster-profile": &c.ClusterProfileNamespaces, "kubeconfig-secrets": &c.SecretNamespaces,
	} {
		*list = words(*list...)
		for _, namespace := range *list {
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("--%s-namespaces %q is not a namespace's name; give plain names, or none for all", flag, namespace)
			}
		}
	}
	c.KarmadaAccess = cmp.Or(strings.ToLower(strings.TrimSpace(c.KarmadaAccess)), registry.KarmadaAuto)
	if !slices.Contains([]string{registry.KarmadaAuto, registry.KarmadaDirect, registry.KarmadaProxy}, c.KarmadaAccess) {
		return fmt.Errorf("--karmada-access %q is unknown; use auto, direct or proxy", c.KarmadaAccess)
	}
	c.SecretSelector = cmp.Or(strings.TrimSpace(c.SecretSelector), defaultSecretSelector)
	if _, err := labels.Parse(c.SecretSelector); err != nil {
		return fmt.Errorf("--kubeconfig-secrets-selector: %w; write it like app=vcluster", err)
	}
	c.SecretKeys = words(c.SecretKeys...)
	if len(c.SecretKeys) == 0 {
		c.SecretKeys = defaultSecretKeys
	}
	return nil
}

func (c Config) withDefaults() (Config, error) {
	if err := cmp.Or(c.checkSources(), c.checkInventories()); err != nil {
		return c, err
	}
	c.Namespace = strings.TrimSpace(c.Namespace)
	if c.Namespace == "" {
		own, _ := os.ReadFile(podNamespaceFile) // absent outside a pod
		c.Namespace = cmp.Or(strings.TrimSpace(string(own)), "argocd")
	}
	if len(validation.IsDNS1123Label(c.Namespace)) > 0 {
		return c, fmt.Errorf("--namespace %q is not a namespace's name; use lower-case letters, digits and dashes", c.Namespace)
	}
	return c, nil
}
