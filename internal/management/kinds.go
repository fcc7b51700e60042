package management

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const argoAPI = "/apis/argoproj.io/v1alpha1"

// scopeOf takes "" for all namespaces.
func scopeOf(namespace string) (path, words string) {
	if namespace == "" {
		return "", ""
	}
	return "/namespaces/" + namespace, " in namespace " + namespace
}

func secretFeed(what, namespace, selector string) *feed[corev1.Secret] {
	scope, where := scopeOf(namespace)
	return &feed[corev1.Secret]{
		what: what + where, path: "/api/v1" + scope + "/secrets", selectors: url.Values{"labelSelector": {selector}},
		reduce: decodeSecret, table: table[corev1.Secret]{equal: sameSecret},
	}
}

func configMapFeed(namespace, name string) *feed[corev1.ConfigMap] {
	scope, where := scopeOf(namespace)
	same := func(a, b *corev1.ConfigMap) bool { return maps.Equal(a.Data, b.Data) }
	return &feed[corev1.ConfigMap]{
		what: "ConfigMap " + name + where, path: "/api/v1" + scope + "/configmaps", optional: true,
		selectors: url.Values{"fieldSelector": {"metadata.name=" + name}}, reduce: decode[corev1.ConfigMap],
		table: table[corev1.ConfigMap]{equal: same},
	}
}

// decodeSecret drops what is large and never read, since every member holds every cluster Secret.
func decodeSecret(key objectKey, data []byte) *corev1.Secret {
	secret := decode[corev1.Secret](key, data)
	if secret != nil {
		secret.ManagedFields = nil
	}
	return secret
}

func sameSecret(a, b *corev1.Secret) bool {
	return a.UID == b.UID && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		maps.EqualFunc(a.Data, b.Data, slices.Equal)
}

// decodeLeniently reads a custom resource. A field of the wrong type counts as absent, so that the cluster is still shown.
func decodeLeniently[T any](_ objectKey, data []byte) *T {
	object := new(T)
	_ = json.Unmarshal(data, object)
	return object
}

// decode reads a built-in kind, which the API server has already validated.
func decode[T any](_ objectKey, data []byte) *T {
	object := new(T)
	if json.Unmarshal(data, object) != nil {
		return nil
	}
	return object
}
