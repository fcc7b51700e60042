package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// FromKubeconfigSecret reads the kubeconfig under the first of some keys that a Secret has.
func FromKubeconfigSecret(secret *corev1.Secret, keys []string) (*Cluster, error) {
	meta := Meta{secret.Namespace, secret.Name, secret.Labels, secret.Annotations, secret.CreationTimestamp}
	c := meta.cluster(SourceKubeconfigSecrets, "secret")
	c.Name = cmp.Or(secret.Labels[ClusterAPINameLabel], strings.TrimSuffix(secret.Name, "-kubeconfig"))
	for _, key := range keys {
		if len(secret.Data[key]) > 0 {
			return c.reachBy(untrustedRoute(secret.Data[key], c.Annotations[serverAnnotation]))
		}
	}
	// Crossplane, for one, makes the Secret before the cluster.
	for key, value := range secret.Data {
		if len(value) > 0 && !slices.Contains(keys, key) {
			return c, fmt.Errorf("it has none of the keys %s; name its key in --kubeconfig-secrets-keys", strings.Join(keys, ", "))
		}
	}
	return c.pending("Secret %s/%s has no kubeconfig yet", secret.Namespace, secret.Name), nil
}

// untrustedRoute reads a kubeconfig that someone else wrote. It opens no file, and the policy limits its plugin.
func untrustedRoute(data []byte, server string) (route, error) {
	config := clientcmdapi.NewConfig()
	if err := mergeKubeconfig(config, data, ""); err != nil {
		return route{}, fmt.Errorf("its kubeconfig cannot be read: %w", err)
	}
	name := config.CurrentContext
	if len(config.Contexts) == 1 {
		name = slices.Collect(maps.Keys(config.Contexts))[0]
	}
	context := config.Contexts[name]
	if context == nil {
		return route{}, fmt.Errorf("its kubeconfig has %d contexts, and none is current; set current-context", len(config.Contexts))
	}
	if cluster := config.Clusters[context.Cluster]; cluster != nil {
		cluster.Server = cmp.Or(trim(server), cluster.Server)
		if cluster.CertificateAuthority != "" {
			return route{}, errNamesFile
		}
	}
	if err := checkUntrustedUser(config.AuthInfos[context.AuthInfo]); err != nil {
		return route{}, err
	}
	r, err := contextRoute(config, name)
	r.Trusted = false
	if err == nil && r.ExecProviderConfig != nil {
		r.EKS, err = r.eks()
	}
	return r, err
}

var errNamesFile = errors.New("its kubeconfig names a file, which Shoal does not open for anyone else; put the data in its place")

func checkUntrustedUser(user *clientcmdapi.AuthInfo) error {
	switch {
	case user == nil:
		return nil
	case user.ClientCertificate != "" || user.ClientKey != "" || user.TokenFile != "":
		return errNamesFile
	case user.AuthProvider != nil:
		// A provider reads and writes files, and calls the URLs that it is given.
		return errors.New("its kubeconfig has an auth-provider; give it a token, a client certificate or an exec plugin")
	}
	return nil
}
